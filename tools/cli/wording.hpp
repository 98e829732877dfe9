// Lines that several commands write alike.
#pragma once

#include <fmt/core.h>

#include "fanwire/message.hpp"
#include "feed/calendar.hpp"

namespace fanwire::cli {

/// For a Range or a Receipt.
template <class Span>
[[nodiscard]] bool has_messages(const Span& span) {
  return span.last_seq != 0 && span.first_seq <= span.last_seq;
}

/// The first and last message of one that has some, a line each.
template <class Span>
[[nodiscard]] std::string ends_as_text(const Span& span) {
  return fmt::format("first     {}  sequence {}\nlast      {}  sequence {}\n",
                     feed::format_time(span.first_time), span.first_seq,
                     feed::format_time(span.last_time), span.last_seq);
}

[[nodiscard]] inline std::string describe_gap(const Event& event) {
  if (event.gap.cause != Gap::Cause::feed) return describe(event.gap);
  return fmt::format("{}, before sequence {}", describe(event.gap), event.sequence);
}

}  // namespace fanwire::cli
