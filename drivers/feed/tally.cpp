#include "feed/tally.hpp"

#include <fmt/core.h>

#include <utility>

namespace fanwire::feed {

std::string name_numbers(std::uint64_t first, std::uint64_t end) {
  return end == first + 1 ? fmt::format("message {}", first)
                          : fmt::format("messages {} to {}", first, end - 1);
}

std::string describe_gap(std::string_view source, std::uint64_t first, std::uint64_t end) {
  return fmt::format("{}: gap: {} missing", source, name_numbers(first, end));
}

std::string describe_refusal(std::string_view source, std::uint64_t number, Status status) {
  return fmt::format("{}: cannot journal message {}: {}", source, number, describe(status));
}

Tally::Tally(Stream& stream, Log sink)
    : log(sink ? std::move(sink) : log_to_standard_error),
      messages(stream.counter("feed_messages")),
      duplicates(stream.counter("feed_duplicates")),
      gaps(stream.counter("feed_gaps")),
      missing(stream.counter("feed_missing")),
      late(stream.counter("feed_late")),
      malformed(stream.counter("feed_malformed")),
      strays(stream.counter("feed_strays")),
      sessions(stream.counter("feed_sessions")),
      requests(stream.counter("feed_requests")),
      recovered(stream.counter("feed_recovered")),
      wild(stream.counter("feed_wild")) {}

FeedTotals Tally::totals() const noexcept {
  return {.messages = messages.value(),
          .duplicates = duplicates.value(),
          .gaps = gaps.value(),
          .missing = missing.value(),
          .late = late.value(),
          .malformed = malformed.value(),
          .strays = strays.value(),
          .sessions = sessions.value(),
          .requests = requests.value(),
          .recovered = recovered.value(),
          .wild = wild.value()};
}

}  // namespace fanwire::feed
