#include "demo/subscribers.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <utility>

#include "base/error.hpp"
#include "base/fd.hpp"
#include "base/placement.hpp"
#include "demo/stop.hpp"
#include "fanwire/subscriber.hpp"
#include "output.hpp"

namespace fanwire::cli::demo {
namespace {

constexpr std::chrono::seconds patience(20);

/// Calls `read` or `write` until all of `bytes` has passed.
template <class Byte, class Call>
void transfer(int socket, std::span<Byte> bytes, short event, Call call) {
  while (!bytes.empty()) {
    if (!wait_for(socket, event)) throw_if_stopped();
    const ssize_t count = call(socket, bytes.data(), bytes.size());
    if (count <= 0) {
      throw_if_stopped();
      throw Error("the demo's other process has ended");
    }
    bytes = bytes.subspan(static_cast<std::size_t>(count));
  }
}

template <class Value>
void send_values(int socket, std::span<Value> values) {
  transfer(socket, std::as_bytes(values), POLLOUT, &::write);
}

template <class Value>
void receive_values(int socket, std::span<Value> values) {
  transfer(socket, std::as_writable_bytes(values), POLLIN, &::read);
}

void send_cue(int socket) { send_values(socket, std::span<const char>("!", 1)); }

void await_cue(int socket) {
  char cue = 0;
  receive_values(socket, std::span(&cue, 1));
}

/// All the subscribers of one pass, on one thread.
class Audience {
 public:
  Audience(const Plan& plan, const Pass& pass)
      : poller_(pass.paced() && !plan.one_cpu ? Wait::spin : Wait::futex),
        arrivals_(pass.paced() ? pass.messages.size() + 1 : 0) {
    for (const std::string& key : plan.keys) {
      SubscribeOptions options{.tag = collectors_.size(), .dir = plan.dir};
      if (!key.empty()) options.keys = {key};
      poller_.subscribe(pass.stream, options);
      collectors_.emplace_back(pass.messages, key);
    }
    if (!poll_until([this] { return live_ == collectors_.size(); })) {
      throw Error("the engine does not answer the subscribers");
    }
  }

  Received receive(const Pass& pass) {
    poll_until([this] { return std::ranges::all_of(collectors_, &Collector::has_all); });
    Received received{.tallies = {}, .finished_at = now_ns(), .arrivals = {}};
    for (const Collector& collector : collectors_) received.tallies.push_back(collector.tally());
    if (!pass.paced()) return received;
    for (std::size_t before = 0; const std::size_t total : pass.totals) {
      const bool brings_news = std::exchange(before, total) != total && total < arrivals_.size();
      received.arrivals.push_back(brings_news ? arrivals_[total] : 0);
    }
    return received;
  }

 private:
  /// False if the stream falls silent first.
  template <class Condition>
  bool poll_until(Condition condition) {
    const OnStopSignal on_stop([this] { poller_.stop(); });
    const auto on_message = [this](const Message& message) {
      if (message.tag == 0 && message.sequence < arrivals_.size()) {
        arrivals_[message.sequence] = now_ns();
      }
      collectors_[message.tag].add(message.sequence, message.key(), message.payload);
    };
    const auto on_event = [this](const Event& event) {
      if (event.kind == Event::Kind::failed) throw Error(event.reason);
      if (event.kind == Event::Kind::caught_up) ++live_;
    };
    while (!condition()) {
      if (poller_.poll(on_message, on_event) == 0 && !poller_.wait(patience)) {
        throw_if_stopped();
        return false;
      }
    }
    return true;
  }

  Poller poller_;
  std::vector<Collector> collectors_;
  std::vector<TimeNs> arrivals_;  // By sequence.
  std::size_t live_ = 0;
};

void follow(const Plan& plan, int socket) {
  base::keep_thread_off(plan.engine_cpu);
  for (const Pass& pass : plan.passes) {
    await_cue(socket);
    Audience audience(plan, pass);
    send_cue(socket);
    Received received = audience.receive(pass);
    send_values(socket, std::span(received.tallies));
    send_values(socket, std::span(&received.finished_at, 1));
    send_values(socket, std::span(received.arrivals));
  }
}

[[noreturn]] void run_child(const Plan& plan, int socket) noexcept {
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  try {
    follow(plan, socket);
  } catch (const std::exception& error) {
    if (!stop_requested()) report(std::string("subscribers: ") + error.what());
  }
  shutdown(socket, SHUT_WR);
  // A living parent ends this process first, and cleans up itself.
  pollfd parents_death{socket, POLLRDHUP, 0};
  while (::poll(&parents_death, 1, -1) < 0 && errno == EINTR) {
  }
  std::error_code ignored;
  std::filesystem::remove_all(plan.dir, ignored);
  _exit(0);
}

}  // namespace

SubscriberProcess::SubscriberProcess(const Plan& plan) : subscribers_(plan.keys.size()) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    base::fail_errno("cannot make a socket pair");
  }
  const base::Fd childs_end(ends[1]);
  socket_ = ends[0];
  id_ = fork();
  if (id_ > 0) return;
  const int error = errno;
  ::close(socket_);
  if (id_ < 0) throw base::SystemError("cannot start the subscribers' process", error);
  run_child(plan, childs_end.get());
}

SubscriberProcess::~SubscriberProcess() {
  kill(id_, SIGKILL);
  while (waitpid(id_, nullptr, 0) < 0 && errno == EINTR) {
  }
  ::close(socket_);
}

void SubscriberProcess::subscribe() const {
  send_cue(socket_);
  await_cue(socket_);
}

Received SubscriberProcess::collect(const Pass& pass) const {
  Received received{.tallies = std::vector<Tally>(subscribers_),
                    .arrivals = std::vector<TimeNs>(pass.paced() ? pass.packets.size() : 0)};
  receive_values(socket_, std::span(received.tallies));
  receive_values(socket_, std::span(&received.finished_at, 1));
  receive_values(socket_, std::span(received.arrivals));
  return received;
}

}  // namespace fanwire::cli::demo
