#pragma once

#include <memory>
#include <optional>

#include "fanwire/message.hpp"
#include "fanwire/sources.hpp"
#include "feed_text.hpp"
#include "time_text.hpp"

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
  char* write_json_member(char* out, std::string_view name, std::string_view value);

  [[nodiscard]] SourceNumber number_of(Sequence sequence);

  Format format_;
  std::optional<SourceNumbers> numbers_;  // For jsonl, of a local stream.
  std::string source_;
  std::uint64_t number_offset_ = 0;  // From a sequence to its number in `source_`.
  FeedText feed_text_;
  TimeText time_text_;
  std::string base64_;
  std::unique_ptr<char[]> buffer_;
  std::size_t used_ = 0;
};

}  // namespace fanwire::cli
