#include "message_writer.hpp"

#include <absl/strings/escaping.h>
#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <limits>
#include <utility>

#include "escape.hpp"
#include "output.hpp"

namespace fanwire::cli {
namespace {

constexpr std::size_t flush_bytes = std::size_t{256} << 10;
constexpr std::size_t framing_bytes_max = 1024;  // Numbers, time, session, names and punctuation.
// The buffer has this much room beyond `flush_bytes`, so that no writer checks for space.
constexpr std::size_t message_bytes_max =
    (key_bytes_max + payload_bytes_max) * escape_growth_max + framing_bytes_max;

char* put(char* out, std::string_view text) { return std::ranges::copy(text, out).out; }

char* put(char* out, Sequence sequence) {
  return std::to_chars(out, out + std::numeric_limits<Sequence>::digits10 + 1, sequence).ptr;
}

char* write_binaryfile(char* out, const Message& message) {
  constexpr std::size_t size_max = std::numeric_limits<std::uint16_t>::max();
  const std::size_t size = message.payload.size();
  if (size > size_max) [[unlikely]] {
    throw Error(fmt::format(
        "message {} has {} bytes, and binaryfile holds at most {}; use --format jsonl or tsv",
        message.sequence, size, size_max));
  }
  *out++ = static_cast<char>(size >> 8);
  *out++ = static_cast<char>(size);
  return put(out, message.text());
}

}  // namespace

MessageWriter::MessageWriter(Format format, StreamAccess stream)
    : format_(format),
      numbers_(format == Format::jsonl && !stream.remote
                   ? std::optional(SourceNumbers(stream.name, stream.dir))
                   : std::nullopt),
      feed_text_(std::move(stream)),
      buffer_(std::make_unique_for_overwrite<char[]>(flush_bytes + message_bytes_max)) {}

void MessageWriter::ask_for_numbers(Format format, SubscribeOptions& subscription) {
  if (format != Format::jsonl || !subscription.remote) return;
  subscription.controls = true;
  // With a key, even the one that everyone gets, it is told only the numbers.
  if (subscription.keys.empty() && subscription.prefixes.empty()) subscription.prefixes = {""};
  subscription.keys.emplace_back();
}

void MessageWriter::renumber(const Event& event) {
  source_ = event.control.name;
  number_offset_ = event.control.number - event.sequence;
}

SourceNumber MessageWriter::number_of(Sequence sequence) {
  return numbers_ ? numbers_->of(sequence) : SourceNumber{source_, sequence + number_offset_};
}

void MessageWriter::write(const Message& message) {
  if (used_ >= flush_bytes) flush();
  char* out = buffer_.get() + used_;
  switch (format_) {
    case Format::text:
      out = write_text(out, message);
      break;
    case Format::tsv:
      out = write_tsv(out, message);
      break;
    case Format::jsonl:
      out = write_jsonl(out, message);
      break;
    case Format::binaryfile:
      out = write_binaryfile(out, message);
      break;
  }
  used_ = static_cast<std::size_t>(out - buffer_.get());
}

void MessageWriter::flush() { print({buffer_.get(), std::exchange(used_, 0)}); }

std::uint64_t MessageWriter::bytes_written() const { return bytes_printed() + used_; }

char* MessageWriter::write_text(char* out, const Message& message) {
  constexpr std::size_t key_width = 8;  // An exchange's longest symbol.
  out = put(out, message.sequence);
  *out++ = ' ';
  out = put(out, time_text_(message.time));
  *out++ = ' ';
  char* const column_end = std::fill_n(out, key_width, ' ');
  const std::string_view key = message.key();
  out = std::max(column_end, write_escaped(out, key.empty() ? "-" : key));
  *out++ = ' ';
  const std::optional<std::string_view> decoded = feed_text_(message.payload);
  out = decoded ? put(out, *decoded) : write_escaped(out, message.text());
  *out++ = '\n';
  return out;
}

char* MessageWriter::write_tsv(char* out, const Message& message) {
  out = put(out, message.sequence);
  *out++ = '\t';
  out = put(out, time_text_(message.time));
  *out++ = '\t';
  out = write_escaped(out, message.key());
  *out++ = '\t';
  out = write_escaped(out, message.text());
  *out++ = '\n';
  return out;
}

char* MessageWriter::write_jsonl(char* out, const Message& message) {
  out = put(out, R"({"seq":)");
  out = put(out, message.sequence);
  out = put(out, R"(,"time":")");
  out = put(out, time_text_(message.time));
  *out++ = '"';
  if (const SourceNumber place = number_of(message.sequence); !place.source.empty()) {
    out = write_json_member(out, R"(,"session)", place.source);
    out = put(out, R"(,"number":)");
    out = put(out, place.number);
  }
  out = write_json_member(out, R"(,"key)", message.key());
  out = write_json_member(out, R"(,"payload)", message.text());
  return put(out, "}\n");
}

/// A JSON string cannot hold every byte, so what is not text goes under another name.
[[gnu::always_inline]] inline char* MessageWriter::write_json_member(char* out,
                                                                     std::string_view name,
                                                                     std::string_view value) {
  out = put(out, name);
  if (char* const end = write_json_text(put(out, R"(":)"), value)) return end;
  absl::Base64Escape({value.data(), value.size()}, &base64_);
  out = put(out, R"(_base64":")");
  out = put(out, base64_);
  *out++ = '"';
  return out;
}

}  // namespace fanwire::cli
