// A feed's counters and its log.
#pragma once

#include <string>

#include "base/throttled_log.hpp"
#include "fanwire/stream.hpp"
#include "feed/feed_options.hpp"

namespace fanwire::feed {

/// As in "message 7" or "messages 7 to 9". `end` is excluded.
[[nodiscard]] std::string name_numbers(std::uint64_t first, std::uint64_t end);

/// As in "mold/000010059B: gap: messages 7 to 9 missing".
[[nodiscard]] std::string describe_gap(std::string_view source, std::uint64_t first,
                                       std::uint64_t end);

/// As in "mold/000010059B: cannot journal message 7: the disk is full".
[[nodiscard]] std::string describe_refusal(std::string_view source, std::uint64_t number,
                                           Status status);

struct Tally {
  /// An empty `sink` means standard error.
  Tally(Stream& stream, Log sink);
  Tally(const Tally&) = delete;
  Tally& operator=(const Tally&) = delete;

  [[nodiscard]] FeedTotals totals() const noexcept;

  Log log;
  /// Apart, so that noise never crowds out a loss.
  base::ThrottledLog losses{log};
  base::ThrottledLog noise{log};

  Counter& messages;
  Counter& duplicates;
  Counter& gaps;
  Counter& missing;
  Counter& late;
  Counter& malformed;
  Counter& strays;
  Counter& sessions;
  Counter& requests;
  Counter& recovered;
  Counter& wild;
};

}  // namespace fanwire::feed
