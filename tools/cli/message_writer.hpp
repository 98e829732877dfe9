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
  MessageWriter(Format format, std::string stream, std::filesystem::path dir);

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

  Format format_;
  std::optional<SourceNumbers> numbers_;  // For jsonl.
  FeedText feed_text_;
  TimeText time_text_;
  std::string base64_;
  std::unique_ptr<char[]> buffer_;
  std::size_t used_ = 0;
};

}  // namespace fanwire::cli
