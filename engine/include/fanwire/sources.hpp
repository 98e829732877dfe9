// A feed's own session and number for each message; see Batch::begin_source.
#pragma once

#include <memory>
#include <optional>

#include "fanwire/position.hpp"

namespace fanwire {

struct SourceNumber {
  /// Valid until the next call. Empty for a message that no feed numbered, such as a publisher's.
  std::string_view source;
  std::uint64_t number = 0;
  /// So many messages from this one on are known to count on from it, or like it to have no source.
  std::uint64_t run = 1;
};

/// Works with or without an engine. One thread at a time may call it.
class SourceNumbers {
 public:
  /// Throws Error if there is no such stream.
  explicit SourceNumbers(std::string_view stream, const std::filesystem::path& dir = default_dir());
  SourceNumbers(SourceNumbers&& other) noexcept;
  SourceNumbers& operator=(SourceNumbers&& other) noexcept;
  ~SourceNumbers();

  /// Of a message that the journal has had, such as one just received. In order, a call costs at
  /// most a nanosecond for every record since the last; a jump costs a seek. It has no source if
  /// retention or damage has taken what would tell.
  [[nodiscard]] SourceNumber of(Sequence sequence);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

/// The start, in a feed's own numbers, that follows the feed's last message before `next`. It holds
/// on every engine of that feed. Empty if the journal has no such message. Throws Error.
[[nodiscard]] std::optional<Position> read_source_position(
    std::string_view stream, Sequence next, const std::filesystem::path& dir = default_dir());

}  // namespace fanwire
