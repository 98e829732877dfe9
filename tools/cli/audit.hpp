#pragma once

#include "fanwire/inspect.hpp"
#include "fanwire/subscriber.hpp"
#include "receipt.hpp"

namespace fanwire::cli {

/// Reads part of one copy of a stream, as far as its journal goes now. It sums up the messages, and
/// names on standard error whatever is missing. Each call throws Error after a stop signal.
class Audit {
 public:
  /// A message that outlives its poll.
  struct Item {
    Sequence sequence = 0;
    TimeNs time = 0;
    std::string_view key;
    std::string_view payload;
  };

  struct Findings {
    static constexpr std::size_t gaps_listed_max = 1000;

    Receipt receipt;
    std::uint64_t gap_count = 0;
    std::vector<Gap> gaps;  ///< The first of them.
    /// The sequence that was asked for, if the journal ends before it.
    std::optional<Sequence> ends_before;

    [[nodiscard]] bool is_whole() const { return gap_count == 0 && !ends_before; }
  };

  /// `label` starts each line that it reports.
  Audit(std::string_view stream, SubscribeOptions options, std::string label);

  /// The next message, valid until `pop`. Null at the end.
  [[nodiscard]] const Item* peek() {
    if (next_ == items_.size()) refill();
    return next_ == items_.size() ? nullptr : &items_[next_];
  }
  void pop() { ++next_; }

  /// Reads the rest.
  const Findings& finish();

 private:
  void stop_at_journal_end(std::string_view stream, SubscribeOptions& options);
  void refill();
  template <class OnMessage>
  void step(const OnMessage& on_message);
  void handle(const Event& event);

  std::string label_;
  bool is_remote_;
  Findings findings_;
  /// The end that was asked for, if the subscription was given the journal's end instead.
  Sequence sequence_max_ = std::numeric_limits<Sequence>::max();
  std::optional<TimeNs> time_end_;
  Poller poller_;
  std::vector<Item> items_;
  std::size_t next_ = 0;
  std::string bytes_;  // Of `items_`. It never outgrows its first capacity.
};

}  // namespace fanwire::cli
