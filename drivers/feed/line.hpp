// What is known of one of a feed's lines by itself.
#pragma once

#include "feed/holes.hpp"
#include "feed/packet.hpp"
#include "feed/tally.hpp"

namespace fanwire::feed {

class Line {
 public:
  static constexpr std::size_t count_max = 26;

  /// A line that `options` does not list, as for a file, has no counters in `stat`.
  Line(Stream& stream, Tally& tally, const FeedOptions& options, std::size_t index, Instant now);
  Line(const Line&) = delete;
  Line& operator=(const Line&) = delete;

  void count_packets(std::size_t count) {
    packets_.add(count);
    if (silent_.value() != 0) [[unlikely]] {
      come_back();
    }
  }
  void count_wins(std::size_t count) noexcept { wins_.add(count); }

  /// The number that it should bring next in the current session, or 0 until it has brought any.
  [[nodiscard]] std::uint64_t& next() noexcept { return skipped_.end(); }
  /// Takes a packet of the current session, in which the stream has reached `reached`.
  void follow(const Packet& packet, std::uint64_t reached, Instant now) noexcept;
  /// The numbers from this one on were never used.
  void disbelieve(std::uint64_t number) noexcept { skipped_.cut(number); }
  void leave_session(std::uint64_t reached) noexcept;

  /// All that had come by this time has been read.
  void on_drained(Instant time) noexcept { drained_at_ = time; }
  /// Whether no number before this one can lie unread that had come by `time`.
  [[nodiscard]] bool is_clear(std::uint64_t number, Instant time) noexcept {
    return next() >= number || drained_at_ >= time;
  }

  /// Notices silence, and counts as lost what it has skipped and not brought since.
  void watch(std::uint64_t reached, Instant now);
  /// When `watch` next has something to do.
  [[nodiscard]] Instant due(std::uint64_t reached) const noexcept;

 private:
  Counter& counter(Stream& stream, std::string_view name);
  [[nodiscard]] Instant loss_due(std::uint64_t reached) const noexcept;
  [[nodiscard]] Instant silence_due() const noexcept;
  void count_first_loss(std::uint64_t reached) noexcept;
  void come_back();
  [[nodiscard]] std::string title() const;

  const FeedOptions& options_;
  std::size_t index_;
  base::ThrottledLog log_;
  std::array<Counter, 5> unlisted_;
  std::size_t unlisted_count_ = 0;
  Counter& packets_;
  Counter& wins_;
  Counter& losses_;
  Counter& silences_;
  Counter& silent_;
  Holes skipped_{64};
  std::uint64_t packets_heard_;  // `packets_` at `heard_at_`.
  Instant heard_at_;
  Instant drained_at_ = Instant::min();
};

}  // namespace fanwire::feed
