// What a subscription is owed, by a linear scan of the script, held against what it gets.
#pragma once

#include "engine/history/script.hpp"
#include "fanwire/subscriber.hpp"

namespace fanwire::testing {

/// The messages that the journal held when a subscription began.
struct Held {
  Sequence first = 1;
  Sequence last = 0;
};

/// Each call throws at the first difference. Only a gap event that covers a message excuses it, and
/// the test judges whether those `losses` were right.
class Audit {
 public:
  Audit(const Script& script, const SubscribeOptions& options, Held held);

  void operator()(const Message& message);
  void operator()(const Event& event);

  [[nodiscard]] bool wants(const Step& message) const { return wanted_[message.key] != 0; }
  [[noreturn]] void fail(const std::string& what) const;

  Sequence start = 0;
  Sequence end = 0;  ///< The first that is not asked for.
  Sequence subscribed_at = 0;
  Sequence ended_at = 0;
  /// Where damage hides the start: feed gaps from before it may come too, and so may true, wanted
  /// messages, unless the start is a time.
  bool start_may_be_damaged = false;
  std::vector<Gap> losses;

 private:
  using Steps = std::vector<Step>::const_iterator;

  [[nodiscard]] Sequence resolve(const Position& position) const;
  Steps start_at_source();
  void owe_snapshot();
  void pass_until(Sequence sequence);
  [[nodiscard]] bool is_optional(const Step& step) const;
  [[nodiscard]] bool is_early(Sequence sequence) const;
  void on_subscribed(Sequence sequence);
  void on_feed_gap(const Event& event);
  void on_loss(const Gap& gap);

  const Script& script_;
  SubscribeOptions options_;
  Held held_;
  std::vector<char> wanted_;  // By key.
  std::string events_;
  Step opening_gap_;  // What a source lacks from the number that was asked for.
  bool opening_gap_covered_ = false;
  std::vector<const Step*> owed_;
  std::size_t paid_ = 0;
  Sequence passed_ = 0;               // Messages up to here are delivered, lost or unwanted.
  Sequence gaps_optional_until_ = 0;  // Feed gaps up to this sequence need not come.
};

}  // namespace fanwire::testing
