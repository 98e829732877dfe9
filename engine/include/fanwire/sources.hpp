// A feed's own session and number for each message; see Batch::begin_source.
#pragma once

#include <memory>

#include "fanwire/types.hpp"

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

}  // namespace fanwire
