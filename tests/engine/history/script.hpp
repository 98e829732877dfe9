// The model of a stream: a plain list of all that is published to it.
#pragma once

#include <array>
#include <vector>

#include "engine/history/synthetic.hpp"
#include "fanwire/stream.hpp"

namespace fanwire::testing {

struct Step {
  enum class Kind : std::uint8_t { message, gap, source };
  Kind kind = Kind::message;
  bool ends_batch = false;
  std::uint8_t source = 0;
  std::uint32_t key = 0;
  Sequence sequence = 0;  ///< The message's, or else the next message's.
  TimeNs time = 0;
  std::uint64_t number = 0;  ///< The source's next number, before this step.
  std::uint64_t size = 0;    ///< A payload's bytes, or how many numbers a gap loses.

  [[nodiscard]] bool is_message() const { return kind == Kind::message; }
  [[nodiscard]] std::uint64_t number_after() const { return number + (is_message() ? 1 : size); }
  [[nodiscard]] std::string_view payload() const { return noise(sequence, size); }
};

/// Synthetic traffic: a few busy keys among many quiet ones, keyless messages, feed gaps, sources
/// that take turns, payloads of every size, and runs of equal times, some longer than a segment.
struct Script {
  struct Shape {
    Sequence messages = 0;
    std::uint32_t keys = 0;
    std::uint64_t large_one_in = 0;  ///< How rarely a payload may be up to 1 MiB.
    TimeNs first_time = 0;
  };
  /// The first is unnumbered.
  static constexpr std::array<std::string_view, 4> sources{"", "monday", "tuesday", "backup"};
  static constexpr std::uint32_t keyless = 0;
  static constexpr std::uint32_t rare_key = 1;

  Script(Random& random, const Shape& shape);

  /// Publishes on from where the stream stands, through the message `through`.
  void play(Stream& stream, Sequence through) const;

  [[nodiscard]] Sequence last() const { return steps.back().sequence; }
  /// The first step that is, or stands just before, the message with this sequence.
  [[nodiscard]] std::vector<Step>::const_iterator steps_from(Sequence sequence) const;
  [[nodiscard]] const Step& message(Sequence sequence) const {
    return steps_from(sequence + 1)[-1];
  }

  std::vector<std::string> keys;
  std::vector<Step> steps;
};

}  // namespace fanwire::testing
