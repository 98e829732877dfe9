// How fast a sender may go.
#pragma once

#include <array>

#include "link/protocol.hpp"

namespace fanwire::link {

/// Paces at the rate that the path was seen to deliver, and tries for more now and then. Loss that
/// remains when it slows down is not its own doing, so it makes up for that instead of yielding.
/// While the path overflows, it steps up and backs off instead, which evens out senders' shares.
class Congestion {
 public:
  /// What an acknowledgement tells. Counts of bytes wrap.
  struct Feedback {
    std::uint32_t sent_bytes = 0;  ///< Up to and with the newest datagram that has arrived.
    std::uint32_t received_bytes = 0;
    Duration round_trip{};
    Duration held{};  ///< How long the receiver waited before it told.
  };

  Congestion(std::size_t datagram_bytes, Duration round_trip, Instant now);

  [[nodiscard]] bool allows(Instant now) const noexcept {
    return now >= resume_at_ && !window_full();
  }
  [[nodiscard]] bool window_full() const noexcept { return sent_ - passed_ >= window_; }
  /// How much could go now without a wait.
  [[nodiscard]] double room_bytes(Instant now) const noexcept;
  [[nodiscard]] Instant resume_at() const noexcept { return resume_at_; }

  /// Returns the bytes sent so far.
  std::uint32_t on_sent(std::size_t bytes, Instant now) noexcept;
  void on_feedback(const Feedback& feedback, Instant now) noexcept;

  [[nodiscard]] std::uint32_t window_bytes() const noexcept { return window_; }
  [[nodiscard]] double bytes_per_second() const noexcept { return rate_; }
  [[nodiscard]] Duration round_trip() const noexcept { return round_trip_; }
  [[nodiscard]] Duration least_round_trip() const noexcept;

 private:
  static constexpr std::size_t rounds_kept = 10;

  /// One pace is held until it has been measured.
  struct Round {
    std::uint32_t first_byte = 0;
    bool measuring = false;  // Its first datagram has arrived.
    Instant since{};
    Feedback base;
    Duration least = never;   // Its shortest round trip, which shows a standing queue.
    double unused_bytes = 0;  // Credit that lapsed for want of anything to send.
  };

  void measure_round_trip(Duration sample, Instant now) noexcept;
  void finish_round(double delivered, double loss, bool limited) noexcept;
  [[nodiscard]] bool round_is_over(double sent, Duration time) const noexcept;
  [[nodiscard]] bool is_crowded(double loss) const noexcept;
  void take_share(double bytes_per_second, bool crowded, double loss) noexcept;
  [[nodiscard]] double burst_bytes() const noexcept;
  void set_pace() noexcept;
  [[nodiscard]] double random_loss() const noexcept;
  [[nodiscard]] bool queueing() const noexcept;

  double datagram_bytes_;
  double rate_ = 0;
  std::uint32_t window_ = 0;
  double credit_ = 0;
  Instant credited_at_;
  Instant resume_at_{};
  bool was_full_ = false;
  std::uint32_t sent_ = 0;
  std::uint32_t passed_ = 0;  // Arrived or lost.

  Duration round_trip_;
  std::array<Duration, 2> least_;  // Of this period and the last.
  Instant period_start_;
  bool measured_ = false;

  Round round_;
  std::array<double, rounds_kept> delivered_{};
  std::array<double, rounds_kept> losses_{};
  std::size_t rounds_ = 0;
  bool starting_ = true;
  unsigned flat_rounds_ = 0;
  unsigned rising_rounds_ = 0;
  unsigned phase_ = 0;
  unsigned shared_rounds_left_ = 0;  // Unless the path overflows again.
};

}  // namespace fanwire::link
