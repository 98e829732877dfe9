#include "client/connection.hpp"

#include <sys/inotify.h>

#include <thread>

#include "base/error.hpp"
#include "base/park.hpp"

namespace fanwire::client {

using stream::Reply;

std::optional<Connection> Connection::open(const journal::Directory& directory) {
  std::optional<base::Channel> channel;
  try {
    channel = base::Channel::connect(directory.fd(), stream::socket_name);
  } catch (const base::SystemError& error) {
    // A killed engine's socket, in a journal that has since been made read-only, is no obstacle.
    if (error.code() != EACCES || directory.hosted()) throw;
  }
  if (!channel) return std::nullopt;
  Connection connection(std::move(*channel));
  auto memory = connection.await(connection.greeting_);
  if (!memory || memory->size() != 2) return std::nullopt;
  connection.shared_memory = std::move(*memory);
  return connection;
}

std::optional<std::vector<base::Fd>> Connection::call(
    const stream::Request& request, std::initializer_list<const base::Fd*> descriptors) {
  Reply reply;
  auto carried = channel_.send(base::bytes_of(request), descriptors) ? await(reply) : std::nullopt;
  if (!carried) channel_.shut_down();
  return carried;
}

std::optional<std::vector<base::Fd>> Connection::await(Reply& reply) {
  constexpr std::chrono::seconds patience{10};
  for (const auto until = base::SteadyClock::now() + spin_for_reply;
       base::SteadyClock::now() < until && !channel_.readable();) {
    std::this_thread::yield();  // The engine's thread may be on this very core.
  }
  auto received = channel_.receive(std::as_writable_bytes(std::span(&reply, 1)), patience);
  if (received.outcome != base::Channel::Received::Outcome::message) return std::nullopt;
  if (reply.version != stream::protocol_version || received.size != sizeof(reply)) {
    base::fail("the engine speaks version {} of the control protocol, and this program version {}",
               reply.version, stream::protocol_version);
  }
  if (received.descriptors_lost) throw base::SystemError("cannot attach to the engine", EMFILE);
  if (reply.verdict == Reply::Verdict::refused)
    throw EngineRefusal(std::string(reply.reason.view()));
  if (reply.verdict != Reply::Verdict::ok) return std::nullopt;
  return std::move(received.descriptors);
}

EngineWatch::EngineWatch(const journal::Directory& directory)
    : fd_(inotify_init1(IN_CLOEXEC | IN_NONBLOCK)) {
  const std::string path = fmt::format("/proc/self/fd/{}", directory.fd().get());
  if (fd_ && inotify_add_watch(fd_.get(), path.c_str(), IN_MOVED_TO | IN_DELETE) < 0) fd_ = {};
}

void EngineWatch::clear() const noexcept {
  std::array<char, 4096> events{};
  while (fd_ && read(fd_.get(), events.data(), events.size()) > 0) {
  }
}

}  // namespace fanwire::client
