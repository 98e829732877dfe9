#pragma once

#include <array>
#include <memory>
#include <optional>

#include "fanwire/message.hpp"
#include "fanwire/sources.hpp"
#include "feed/digits.hpp"
#include "feed_text.hpp"

namespace fanwire::cli {

enum class Format : std::uint8_t { text, tsv, jsonl, binaryfile };

/// Writes a stream's messages to standard output, through a buffer.
class MessageWriter {
 public:
  MessageWriter(Format format, StreamAccess stream);

  /// A remote stream's journal is out of reach, so its subscription must bring a feed's numbers.
  static void ask_for_numbers(Format format, SubscribeOptions& subscription);
  /// Takes a `control` event of such a subscription.
  void renumber(const Event& event);

  /// Throws Error if the format cannot hold the message, and what `print` throws.
  void write(const Message& message);
  void flush();
  /// What bytes_printed() will be after a flush.
  [[nodiscard]] std::uint64_t bytes_written() const;

 private:
  // Each writes at `out`, and returns the end of what it wrote.
  char* write_text(char* out, const Message& message);
  char* write_tsv(char* out, const Message& message);
  char* write_jsonl(char* out, const Message& message);
  char* write_time(char* out, TimeNs time);

  void number_from(Sequence sequence, const SourceNumber& place);

  Format format_;
  std::optional<SourceNumbers> numbers_;  // For jsonl, of a local stream.
  Sequence numbered_until_ = 0;           // When to ask `numbers_` again.
  std::string source_;
  std::string session_members_;      // Its JSON, up to the number itself.
  std::uint64_t number_offset_ = 0;  // From a sequence to its number in `source_`.
  FeedText feed_text_;
  TimeNs second_ = 0;
  std::array<char, feed::time_bytes> second_text_{"1970-01-01T00:00:00"};
  std::size_t flush_at_;
  std::unique_ptr<char[]> buffer_;
  std::size_t used_ = 0;
};

}  // namespace fanwire::cli
