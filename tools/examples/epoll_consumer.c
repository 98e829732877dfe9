/* Serves a subscription from the program's own epoll loop, and resumes where it left off.
 *
 *   epoll_consumer STREAM KEY [HOST:PORT]       with an address, the stream is on that host */
#define _POSIX_C_SOURCE 200809L
#include <fanwire/fanwire.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>

static void fail(const char* cause) {
  fprintf(stderr, "epoll_consumer: %s\n", cause);
  exit(1);
}

static void check(fanwire_status status) {
  if (status != FANWIRE_OK) fail(fanwire_last_error());
}

static void watch(int loop, int descriptor) {
  struct epoll_event event = {.events = EPOLLIN, .data.fd = descriptor};
  if (epoll_ctl(loop, EPOLL_CTL_ADD, descriptor, &event) != 0) fail("cannot watch a descriptor");
}

static void on_message(void* out, const fanwire_message* message) {
  fprintf(out, "%" PRIu64 ": %zu bytes\n", message->sequence, message->payload.size);
}

static void on_event(void* out, const fanwire_event* event) {
  if (event->kind == FANWIRE_EVENT_GAP) fprintf(out, "%s\n", event->reason);
  if (event->kind == FANWIRE_EVENT_FAILED) fail(event->reason);
}

int main(int argc, char** argv) {
  if (argc != 3 && argc != 4) fail("usage: epoll_consumer STREAM KEY [HOST:PORT]");
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigprocmask(SIG_BLOCK, &signals, NULL);
  const int interrupt = signalfd(-1, &signals, 0);

  fanwire_remote* remote = NULL;
  const char* address = argv[3];
  const fanwire_remote_options host = {.addresses = &address, .address_count = 1};
  if (address != NULL) check(fanwire_connect(&host, &remote));

  const fanwire_bytes key = fanwire_text(argv[2]);
  const fanwire_subscribe_options options = {.keys = &key,
                                             .key_count = 1,
                                             .from = {.kind = FANWIRE_AT_EARLIEST},
                                             .cursor = "example",
                                             .remote = remote};
  fanwire_poller* poller;
  fanwire_subscription* subscription;
  int ready;
  check(fanwire_poller_create(FANWIRE_WAIT_DESCRIPTOR, &poller));
  check(fanwire_subscribe(poller, argv[1], &options, &subscription));
  check(fanwire_poller_descriptor(poller, &ready));

  const int loop = epoll_create1(0);
  watch(loop, ready);
  watch(loop, interrupt);
  for (struct epoll_event event = {.data.fd = ready}; event.data.fd != interrupt;) {
    size_t calls;
    check(fanwire_poll(poller, on_message, on_event, stdout, &calls));
    if (fflush(stdout) != 0) fail("cannot write");
    check(fanwire_subscription_commit(subscription));
    /* Only a poll that finds nothing arms the descriptor, so until then it must not sleep. */
    epoll_wait(loop, &event, 1, calls == 0 ? -1 : 0);
  }
  fanwire_subscription_close(subscription);
  fanwire_poller_close(poller);
  fanwire_remote_close(remote);
  return 0;
}
