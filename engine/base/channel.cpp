#include "base/channel.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <array>
#include <cstdio>
#include <cstring>

#include "base/error.hpp"

namespace fanwire::base {
namespace {

// Through /proc, since a socket's address holds only 108 bytes and a folder's path may be longer.
sockaddr_un address_in(const Fd& folder, const std::string& name) {
  // Otherwise it would seem that nobody listens.
  if (access("/proc/self/fd", F_OK) != 0) {
    fail_errno("fanwire needs a /proc that shows this process, and cannot reach /proc/self/fd");
  }
  sockaddr_un address{AF_UNIX, {}};
  fmt::format_to_n(address.sun_path, sizeof(address.sun_path) - 1, "/proc/self/fd/{}/{}",
                   folder.get(), name);
  return address;
}

Fd make_socket() {
  return Fd::or_throw(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0),
                      "a socket");
}

struct Envelope {
  Envelope(void* data, std::size_t size) : part{data, size} {
    header.msg_iov = &part;
    header.msg_iovlen = 1;
    header.msg_control = control.data();
    header.msg_controllen = control.size();
  }
  iovec part;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(Channel::descriptors_max * sizeof(int))> control{};
  msghdr header{};
};

bool has_event(const Fd& socket, short event) noexcept {
  pollfd wanted{socket.get(), event, 0};
  return poll(&wanted, 1, 0) > 0;
}

void await_readable(const Fd& socket, std::chrono::milliseconds timeout) {
  using std::chrono::steady_clock;
  const auto deadline = steady_clock::now() + timeout;
  pollfd wanted{socket.get(), POLLIN, 0};
  while (timeout.count() > 0 && poll(&wanted, 1, static_cast<int>(timeout.count())) < 0) {
    timeout = std::chrono::ceil<std::chrono::milliseconds>(deadline - steady_clock::now());
  }
}

}  // namespace

std::optional<Channel> Channel::connect(const Fd& folder, const std::string& name) {
  Fd socket = make_socket();
  const sockaddr_un address = address_in(folder, name);
  if (::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof(address)) == 0) {
    return Channel(std::move(socket));
  }
  if (errno == ENOENT || errno == ECONNREFUSED || errno == EAGAIN) return std::nullopt;
  fail_errno("cannot connect to the engine");
}

Fd Channel::listen(const Fd& folder, const std::string& name) {
  Fd socket = make_socket();
  const std::string draft = name + ".new";
  unlinkat(folder.get(), draft.c_str(), 0);
  const sockaddr_un address = address_in(folder, draft);
  // The name takes the socket's own mode.
  if (fchmod(socket.get(), S_IRUSR | S_IWUSR) != 0 ||
      bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof(address)) != 0 ||
      ::listen(socket.get(), SOMAXCONN) != 0 ||
      renameat(folder.get(), draft.c_str(), folder.get(), name.c_str()) != 0) {
    fail_errno("cannot make the control socket");
  }
  return socket;
}

bool Channel::send(Bytes message, std::initializer_list<const Fd*> descriptors) const noexcept {
  Envelope envelope(const_cast<std::byte*>(message.data()), message.size());
  std::array<int, descriptors_max> numbers{};
  std::size_t count = 0;
  for (const Fd* descriptor : descriptors) {
    if (*descriptor) numbers[count++] = descriptor->get();
  }
  auto* rights = reinterpret_cast<cmsghdr*>(envelope.control.data());
  rights->cmsg_len = CMSG_LEN(count * sizeof(int));
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(rights), numbers.data(), count * sizeof(int));
  envelope.header.msg_controllen = count == 0 ? 0 : CMSG_SPACE(count * sizeof(int));
  return sendmsg(socket_.get(), &envelope.header, MSG_NOSIGNAL | MSG_DONTWAIT) >= 0;
}

Channel::Received Channel::receive(std::span<std::byte> buffer,
                                   std::chrono::milliseconds timeout) const {
  await_readable(socket_, timeout);
  Envelope envelope(buffer.data(), buffer.size());
  const ssize_t size = recvmsg(socket_.get(), &envelope.header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
  if (size < 0) return {errno == EAGAIN ? Received::Outcome::nothing : Received::Outcome::closed};

  Received received{size == 0 ? Received::Outcome::closed : Received::Outcome::message,
                    static_cast<std::size_t>(size)};
  received.descriptors_lost = (envelope.header.msg_flags & MSG_CTRUNC) != 0;
  const cmsghdr* rights = CMSG_FIRSTHDR(&envelope.header);
  if (rights != nullptr && rights->cmsg_level == SOL_SOCKET && rights->cmsg_type == SCM_RIGHTS) {
    for (std::size_t at = 0; CMSG_LEN(at) < rights->cmsg_len; at += sizeof(int)) {
      int number = -1;
      std::memcpy(&number, CMSG_DATA(rights) + at, sizeof(int));
      received.descriptors.emplace_back(number);
    }
  }
  return received;
}

void Channel::shut_down() const noexcept { shutdown(socket_.get(), SHUT_RDWR); }

bool Channel::readable() const noexcept { return has_event(socket_, POLLIN); }
bool Channel::hung_up() const noexcept { return has_event(socket_, POLLRDHUP); }

std::int64_t Channel::peer_pid() const noexcept {
  ucred peer{};
  socklen_t size = sizeof(peer);
  getsockopt(socket_.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size);
  return peer.pid;
}

}  // namespace fanwire::base
