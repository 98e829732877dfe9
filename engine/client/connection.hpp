#pragma once

#include "base/channel.hpp"
#include "journal/directory.hpp"
#include "stream/protocol.hpp"

namespace fanwire::client {

/// The engine will not, or cannot, take a client's request.
class EngineRefusal : public Error {
 public:
  using Error::Error;
};

/// A client's end of a stream's control socket.
class Connection {
 public:
  /// Empty if no engine answers. Throws EngineRefusal if one refuses.
  static std::optional<Connection> open(const journal::Directory& directory);

  /// Returns what the reply carried, or nothing if the engine has gone, is silent, or asks for
  /// another try; the connection is then closed. Throws EngineRefusal if it refuses.
  [[nodiscard]] std::optional<std::vector<base::Fd>> call(
      const stream::Request& request, std::initializer_list<const base::Fd*> descriptors = {});

  [[nodiscard]] const base::Channel& channel() const noexcept { return channel_; }
  [[nodiscard]] const stream::Reply& greeting() const noexcept { return greeting_; }

  /// The stream's SharedState and key names. Drop them once they are mapped.
  std::vector<base::Fd> shared_memory;

  /// How long to look for a reply before sleeping, for a thread that has a core to itself.
  std::chrono::microseconds spin_for_reply{0};

 private:
  explicit Connection(base::Channel channel) : channel_(std::move(channel)) {}
  [[nodiscard]] std::optional<std::vector<base::Fd>> await(stream::Reply& reply);

  base::Channel channel_;
  stream::Reply greeting_;
};

/// Becomes readable when an engine may have come to a stream, or been there.
class EngineWatch {
 public:
  explicit EngineWatch(const journal::Directory& directory);

  /// Not valid if the user's inotify instances are used up.
  [[nodiscard]] const base::Fd& fd() const noexcept { return fd_; }
  void clear() const noexcept;
  /// How often to look even so: nothing announces an engine that was too busy to answer.
  [[nodiscard]] int period_ms() const noexcept { return fd_ ? 1000 : 100; }

 private:
  base::Fd fd_;
};

}  // namespace fanwire::client
