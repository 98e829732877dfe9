// What a SoupBinTCP client has said to the server. It has no I/O and no clock of its own.
#pragma once

#include "out/clock.hpp"
#include "out/options.hpp"

namespace fanwire::out {

class SoupDialogue {
 public:
  enum class State : std::uint8_t {
    awaiting_login,
    has_login,
    // These end it.
    left,  ///< It logged out, or closed the connection.
    malformed,
    timed_out,
  };

  SoupDialogue(const SoupOptions& options, Instant now)
      : silence_max_(options.silence_max), deadline_(now + options.login_wait) {}

  /// Takes the connection's next bytes, however they are split.
  void on_bytes(Bytes bytes, Instant now);
  void on_close() noexcept { end(State::left); }
  void on_timer(Instant now) noexcept {
    if (now >= deadline_) end(State::timed_out);
  }
  [[nodiscard]] Instant next_deadline() const noexcept { return deadline_; }

  [[nodiscard]] State state() const noexcept { return state_; }
  [[nodiscard]] bool is_over() const noexcept { return state_ > State::has_login; }
  /// From State::has_login on.
  [[nodiscard]] const feed::soup::Login& login() const noexcept { return login_; }

 private:
  [[nodiscard]] bool expects(feed::soup::Type type, std::size_t payload_bytes) const noexcept;
  void take(const feed::soup::Packet& packet);
  void end(State state) noexcept {
    if (!is_over()) state_ = state;
  }

  Duration silence_max_;
  Instant deadline_;
  State state_ = State::awaiting_login;
  feed::soup::Login login_;
  std::string partial_;  // Less than one packet.
};

}  // namespace fanwire::out
