#pragma once

#include "fanwire/detail/delivery.hpp"
#include "fanwire/sources.hpp"

namespace fanwire::client {

/// Makes up the source records of a subscription that skips messages, and so cannot count them.
class Numbering {
 public:
  Numbering(std::string_view stream, const std::filesystem::path& dir) : numbers_(stream, dir) {}

  /// How many of the run's messages count on from its first. If that one needs a source record
  /// before it, this sets `change`, whose name is valid until the next call.
  [[nodiscard]] std::uint32_t take(const detail::Delivery& run, std::optional<Control>& change) {
    for (std::uint32_t item = 0; item < run.count; ++item) {
      const Sequence sequence = run.message(item, 0).sequence;
      if (sequence < known_until_) continue;
      const SourceNumber found = numbers_.of(sequence);
      if (!told_ || found.source != source_ ||
          (!source_.empty() && found.number - sequence != offset_)) {
        if (item != 0) return item;
        told_ = true;
        source_ = found.source;
        offset_ = found.number - sequence;
        change = {.name = source_, .number = found.number};
      }
      known_until_ = sequence + found.run;
    }
    return run.count;
  }

 private:
  SourceNumbers numbers_;
  bool told_ = false;
  std::string source_;
  std::uint64_t offset_ = 0;  // From a sequence to its number.
  Sequence known_until_ = 0;
};

}  // namespace fanwire::client
