// Messages with descriptors, over a Unix socket in a folder.
#pragma once

#include <chrono>
#include <initializer_list>
#include <optional>
#include <vector>

#include "base/fd.hpp"

namespace fanwire::base {

class Channel {
 public:
  static constexpr std::size_t descriptors_max = 4;

  struct Received {
    enum class Outcome { message, nothing, closed };
    Outcome outcome = Outcome::nothing;
    std::size_t size = 0;
    std::vector<Fd> descriptors = {};
    bool descriptors_lost = false;  ///< This process was at its limit.
  };

  Channel() = default;
  explicit Channel(Fd socket) noexcept : socket_(std::move(socket)) {}

  /// Empty if nobody listens there.
  static std::optional<Channel> connect(const Fd& folder, const std::string& name);
  /// The socket appears under its name only once it accepts, and replaces any stale one.
  static Fd listen(const Fd& folder, const std::string& name);

  /// Never waits. False if the peer has gone or is not reading.
  bool send(Bytes message, std::initializer_list<const Fd*> descriptors = {}) const noexcept;
  [[nodiscard]] Received receive(std::span<std::byte> buffer,
                                 std::chrono::milliseconds timeout = {}) const;

  /// Makes both ends see a closed socket.
  void shut_down() const noexcept;
  [[nodiscard]] bool readable() const noexcept;
  [[nodiscard]] bool hung_up() const noexcept;
  [[nodiscard]] std::int64_t peer_pid() const noexcept;
  [[nodiscard]] const Fd& fd() const noexcept { return socket_; }

 private:
  Fd socket_;
};

}  // namespace fanwire::base
