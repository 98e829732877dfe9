#include "message_writer.hpp"

#include <fmt/core.h>
#include <openssl/evp.h>

#include <algorithm>
#include <limits>
#include <utility>

#include "escape.hpp"
#include "feed/wire.hpp"
#include "output.hpp"

namespace fanwire::cli {
namespace {

constexpr std::size_t flush_bytes = std::size_t{256} << 10;
// Within a pipe's capacity, so that its reader works while the next part is formatted.
constexpr std::size_t pipe_flush_bytes = std::size_t{48} << 10;
constexpr std::size_t framing_bytes_max = 2048;  // Numbers, time, session, names and punctuation.
// The buffer has this much room beyond `flush_bytes`, so that no writer checks for space.
constexpr std::size_t message_bytes_max =
    (key_bytes_max + payload_bytes_max) * escape_growth_max + framing_bytes_max;

[[gnu::always_inline]] inline char* put(char* out, std::string_view text) {
  return feed::write_text(out, text);
}

char* put(char* out, Sequence sequence) { return feed::write_decimal(out, sequence); }

/// A JSON string cannot hold every byte, so what is not text goes under another name.
[[gnu::always_inline]] inline char* write_json_member(char* out, std::string_view name,
                                                      std::string_view value) {
  out = put(out, name);
  if (char* const end = write_json_text(put(out, R"(":)"), value)) return end;
  out = put(out, R"(_base64":")");
  out += EVP_EncodeBlock(reinterpret_cast<unsigned char*>(out),
                         reinterpret_cast<const unsigned char*>(value.data()),
                         static_cast<int>(value.size()));
  return put(out, "\"");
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
  return reinterpret_cast<char*>(
      feed::copy_message(reinterpret_cast<std::byte*>(out), message.payload));
}

}  // namespace

MessageWriter::MessageWriter(Format format, StreamAccess stream)
    : format_(format),
      numbers_(format == Format::jsonl && !stream.remote
                   ? std::optional(SourceNumbers(stream.name, stream.dir))
                   : std::nullopt),
      feed_text_(std::move(stream)),
      flush_at_(output_is_pipe() ? pipe_flush_bytes : flush_bytes),
      buffer_(std::make_unique_for_overwrite<char[]>(flush_bytes + message_bytes_max)) {}

void MessageWriter::ask_for_numbers(Format format, SubscribeOptions& subscription) {
  if (format != Format::jsonl || !subscription.remote) return;
  subscription.controls = true;
  // With a key, even the one that everyone gets, it is told only the numbers.
  if (subscription.keys.empty() && subscription.prefixes.empty()) subscription.prefixes = {""};
  subscription.keys.emplace_back();
}

void MessageWriter::renumber(const Event& event) {
  number_from(event.sequence, {event.control.name, event.control.number});
}

void MessageWriter::number_from(Sequence sequence, const SourceNumber& place) {
  number_offset_ = place.number - sequence;
  if (place.source == source_) return;
  // Another host may have sent the name.
  if (place.source.size() > key_bytes_max) throw Error("a session's name is over 255 bytes");
  source_ = place.source;
  std::array<char, framing_bytes_max> text;
  char* const end = put(write_json_member(text.data(), R"(,"session)", source_), R"(,"number":)");
  session_members_.assign(text.data(), source_.empty() ? text.data() : end);
}

void MessageWriter::write(const Message& message) {
  if (used_ >= flush_at_) flush();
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

char* MessageWriter::write_time(char* out, TimeNs time) {
  // The calendar is consulted only when the second changes.
  constexpr std::size_t point = sizeof("2019-01-30T14:30:00") - 1;
  const auto fraction = static_cast<std::uint64_t>(time) - static_cast<std::uint64_t>(second_);
  if (fraction < feed::second_ns) [[likely]] {
    return put(feed::write_fraction(put(out, {second_text_.data(), point}), fraction), "Z");
  }
  if (time >= 0) feed::write_time(second_text_.data(), second_ = time - time % feed::second_ns);
  return feed::write_time(out, time);
}

char* MessageWriter::write_text(char* out, const Message& message) {
  constexpr std::size_t key_width = 8;  // An exchange's longest symbol.
  out = put(out, message.sequence);
  *out++ = ' ';
  out = write_time(out, message.time);
  *out++ = ' ';
  char* const column_end = out + key_width;
  const std::string_view key = message.key();
  out = write_escaped(out, key.empty() ? "-" : key);
  std::fill_n(out, key_width, ' ');
  out = std::max(out, column_end);
  *out++ = ' ';
  char* const decoded_end = feed_text_.write(out, message.payload);
  out = decoded_end != nullptr ? decoded_end : write_escaped(out, message.text());
  *out++ = '\n';
  return out;
}

char* MessageWriter::write_tsv(char* out, const Message& message) {
  out = put(out, message.sequence);
  *out++ = '\t';
  out = write_time(out, message.time);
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
  out = write_time(out, message.time);
  *out++ = '"';
  if (numbers_ && message.sequence >= numbered_until_) {
    const SourceNumber place = numbers_->of(message.sequence);
    number_from(message.sequence, place);
    numbered_until_ = message.sequence + place.run;
  }
  if (!session_members_.empty()) {
    out = put(put(out, session_members_), message.sequence + number_offset_);
  }
  out = write_json_member(out, R"(,"key)", message.key());
  out = write_json_member(out, R"(,"payload)", message.text());
  return put(out, "}\n");
}

}  // namespace fanwire::cli
