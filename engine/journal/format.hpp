// What the journal's files hold besides message records; docs/journal.md gives it in full.
#pragma once

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>
#include <optional>

#include "fanwire/detail/record.hpp"

namespace fanwire::journal {

using detail::Record;
using detail::RecordKind;

inline constexpr std::uint32_t format_version = 1;

[[nodiscard]] inline std::uint32_t crc32c(Bytes bytes) noexcept {
  return ~detail::crc32c_wide(~0U, bytes.data(), bytes.size());
}

/// Segments are numbered from 1, in the order in which they are written.
using SegmentNumber = std::uint32_t;

/// A record's address: its segment's number, then its offset there. Later records compare greater.
using Place = std::uint64_t;
[[nodiscard]] constexpr Place place_at(SegmentNumber segment, std::uint32_t offset) {
  return Place{segment} << 32 | offset;
}
[[nodiscard]] constexpr SegmentNumber segment_of(Place place) {
  return static_cast<SegmentNumber>(place >> 32);
}
[[nodiscard]] constexpr std::uint32_t offset_of(Place place) {
  return static_cast<std::uint32_t>(place);
}

/// A point between records, with the sequence of the next message.
struct Mark {
  Place place = 0;
  Sequence sequence = 1;
};

/// For one that comes from a file.
[[nodiscard]] constexpr bool is_possible(Mark mark) {
  return offset_of(mark.place) % alignof(Record) == 0 && offset_of(mark.place) <= segment_bytes_max;
}

[[nodiscard]] constexpr Mark later_of(Mark a, Mark b) {
  return {std::max(a.place, b.place), std::max(a.sequence, b.sequence)};
}

inline constexpr Sequence never = std::numeric_limits<Sequence>::max();

/// Opens the file `stream` and every segment.
struct Signature {
  static constexpr std::array<char, 8> expected_magic{'F', 'A', 'N', 'W', 'I', 'R', 'E', '\n'};

  std::array<char, 8> magic = expected_magic;
  std::uint32_t version = format_version;
  SegmentNumber segment = 0;
  std::uint64_t stream_id = 0;

  bool operator==(const Signature&) const = default;
};

inline constexpr std::uint32_t first_record_offset = 128;

struct SegmentHeader {
  Signature signature;
  Sequence first_sequence;     // 0 while the segment is only prepared.
  std::uint64_t bytes_before;  // Of all records in earlier segments, end marks aside.
  TimeNs time_before;          // No message here is earlier, and none before is later.
  std::uint32_t crc;           // CRC32C of all the above.

  [[nodiscard]] std::uint32_t expected_crc() const noexcept {
    return crc32c(std::as_bytes(std::span(this, 1)).first(offsetof(SegmentHeader, crc)));
  }
  /// The size of every record that the journal has ever held before `offset`.
  [[nodiscard]] std::uint64_t bytes_until(std::uint32_t offset) const noexcept {
    return bytes_before + offset - first_record_offset;
  }
  /// Where its end mark ends, given the next segment's header.
  [[nodiscard]] std::uint32_t end_before(const SegmentHeader& next) const noexcept {
    const std::uint64_t used =
        std::min<std::uint64_t>(next.bytes_before - bytes_before, segment_bytes_max);
    return static_cast<std::uint32_t>(first_record_offset + used + sizeof(Record));
  }
};
static_assert(offsetof(SegmentHeader, first_sequence) == 24 && offsetof(SegmentHeader, crc) == 48);

/// The payload of a gap record.
struct GapBody {
  std::uint64_t first_number;
  std::uint64_t count;

  [[nodiscard]] std::uint64_t end() const noexcept { return first_number + count; }
  bool operator==(const GapBody&) const = default;
};

/// A source record with this number says that the source will not come back.
inline constexpr std::uint64_t source_finished = std::numeric_limits<std::uint64_t>::max();

/// The start of a payload, as a plain struct. What the payload lacks is zero.
template <class T>
[[nodiscard]] T body_of(const Record& record) noexcept {
  T body{};
  std::memcpy(&body, record.payload().data(), std::min(sizeof(T), record.length()));
  return body;
}

[[nodiscard]] inline Gap gap_of(const Record& record) noexcept {
  const auto body = body_of<GapBody>(record);
  return {Gap::Cause::feed, body.first_number, body.count};
}

enum class Found { record, nothing, damage };

/// For a committed record that lies within its file. `length` may be rounded up to whole words.
[[nodiscard, gnu::always_inline]] inline bool is_sound(const Record& record, std::uint32_t head,
                                                       std::size_t length) noexcept {
  // No kind has a larger `key`, and a message's is an index into the names.
  return record.key <= keys_max + 1 &&
         record.crc == detail::crc_with_payload(
                           detail::crc_of_header(head, record.key, record.index, record.time),
                           record.payload().data(), length);
}

/// Says what stands at `offset`, trusting none of it.
[[nodiscard, gnu::always_inline]] inline Found examine(Bytes file, std::size_t offset) noexcept {
  if (offset + sizeof(Record) > file.size()) return Found::damage;
  const Record& record = Record::at(file.data() + offset);
  const std::uint32_t head = record.load_head();
  if ((head & Record::committed) == 0) return Found::nothing;
  const std::size_t length = head & Record::length_mask;
  const bool whole =
      offset + Record::stride_for(length) <= file.size() && is_sound(record, head, length);
  return whole ? Found::record : Found::damage;
}

/// The first sound record after `offset`, where there is none, and before `end`.
[[nodiscard]] inline std::optional<std::uint32_t> find_record_after(Bytes file, std::size_t offset,
                                                                    std::size_t end) noexcept {
  for (std::size_t at = offset + 8; at + sizeof(Record) <= std::min(end, file.size()); at += 8) {
    // The cheap test first: a checksum at every word of a damaged stretch would take minutes.
    if (Record::at(file.data() + at).index <= at / sizeof(Record) &&
        examine(file, at) == Found::record) {
      return static_cast<std::uint32_t>(at);
    }
  }
  return std::nullopt;
}

/// A record of any kind but a message. Its payload is `body` and then `text`.
struct Control {
  RecordKind kind;
  std::uint32_t key = 0;
  Bytes body = {};
  std::string_view text = {};

  [[nodiscard]] std::size_t length() const noexcept { return body.size() + text.size(); }
  [[nodiscard]] std::size_t stride() const noexcept { return Record::stride_for(length()); }
  [[nodiscard]] std::size_t aligned_stride_max() const noexcept { return stride() + 56; }

  /// `address` must have `stride()` zeroed bytes.
  void write(std::byte* address, std::uint32_t index, TimeNs time, std::uint32_t hide,
             std::uint32_t spacing_bytes = 0) const noexcept {
    const Bytes rest = as_bytes(text);
    std::copy(rest.begin(), rest.end(),
              std::copy(body.begin(), body.end(), address + sizeof(Record)));
    const std::uint32_t head = Record::head_for(kind, length()) | spacing_bytes / 8
                                                                      << Record::spacing_shift;
    const std::uint32_t crc = detail::crc_with_payload(
        detail::crc_of_header(head, key, index, time), address + sizeof(Record), length());
    detail::write_header(address, {head, key, index, crc, time}, hide);
  }
};

// Source and note records hold two values. `key` is the size of the first, and they are not keyed.
[[nodiscard]] inline Control source_record(std::string_view name, const std::uint64_t& number) {
  return {RecordKind::source, sizeof(number), std::as_bytes(std::span(&number, 1)), name};
}
[[nodiscard]] inline Control note_record(std::string_view name, std::string_view value) {
  return {RecordKind::note, static_cast<std::uint32_t>(name.size()), as_bytes(name), value};
}
[[nodiscard]] inline std::pair<std::string_view, std::string_view> values_of(const Record& record) {
  const std::string_view payload = as_text(record.payload());
  const std::size_t split = std::min<std::size_t>(record.key, payload.size());
  return {payload.substr(0, split), payload.substr(split)};
}

/// Whether a record of this kind, which is no message, is in every copy of its stream.
[[nodiscard]] constexpr bool is_shared(RecordKind kind) noexcept {
  return kind >= RecordKind::gap && kind <= RecordKind::epoch;
}

/// The number that a source or gap record gives the next message.
[[nodiscard]] inline std::optional<std::uint64_t> renumbers_to(const Record& record) noexcept {
  if (record.kind() == RecordKind::source) return body_of<std::uint64_t>(record);
  if (record.kind() == RecordKind::gap) return body_of<GapBody>(record).end();
  return std::nullopt;
}

[[nodiscard]] inline Control epoch_record(const Epoch& epoch) {
  return {RecordKind::epoch, 0, std::as_bytes(std::span(&epoch, 1))};
}

}  // namespace fanwire::journal
