#include "feed/binary_file.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace fanwire::feed {
namespace {

constexpr std::size_t record_bytes_max = length_bytes + 0xFFFF;

/// The length of the message in the record that starts `bytes`: as given, or else by its type.
/// It is 0 at an end-of-session marker, since no length that follows one starts with a letter.
std::size_t message_size(Bytes bytes) {
  const std::size_t given = load_big16(bytes.data());
  if (given != 0 || bytes.size() == length_bytes) return given;
  return itch::shape_of(bytes[length_bytes]).size;
}

/// The time of the first ITCH message, if the first records look like an ITCH file's.
std::optional<TimeNs> first_time_of_day(port::InputFile& file) {
  constexpr int records_max = 64;
  Bytes rest = file.peek(port::InputFile::peek_bytes_max);
  std::optional<TimeNs> first;
  int known = 0;
  int unknown = 0;
  while (known + unknown < records_max && rest.size() >= length_bytes) {
    const std::size_t size = message_size(rest);
    if (size == 0 || length_bytes + size > rest.size()) break;
    const Bytes message = rest.subspan(length_bytes, size);
    const bool is_itch = BinaryFile::has_time(message);
    if (is_itch && !first) first = itch::time_of_day(message);
    ++(is_itch ? known : unknown);
    rest = rest.subspan(length_bytes + size);
  }
  // Other data fits a type and its length by chance about once in a million records.
  return known * 8 >= unknown ? first : std::nullopt;
}

/// The size of the record that starts `bytes`, if it is a whole ITCH message; or else 0.
std::size_t itch_record_size(Bytes bytes) {
  if (bytes.size() < length_bytes) return 0;
  const Bytes message = MoldFraming::message_at(bytes.data());
  const std::size_t size = length_bytes + message.size();
  return size <= bytes.size() && BinaryFile::has_time(message) ? size : 0;
}

/// Whether the unknown records that start `bytes` are really the middle of other ones, as after
/// lost or overwritten bytes. Two ITCH records in a row, where the lengths lead past, show that.
bool is_out_of_step(Bytes bytes) {
  constexpr int records_max = 8;
  std::size_t at = 0;
  for (int record = 0; record < records_max && at + length_bytes <= bytes.size(); ++record) {
    if (itch_record_size(bytes.subspan(at)) != 0) break;
    const std::size_t end = std::min(bytes.size(), at + length_bytes + load_big16(&bytes[at]));
    while (++at < end) {
      const std::size_t size = itch_record_size(bytes.subspan(at));
      if (size != 0 && itch_record_size(bytes.subspan(at + size)) != 0) return true;
    }
  }
  return false;
}

}  // namespace

bool is_binary_file(port::InputFile& file) { return first_time_of_day(file).has_value(); }

BinaryFile::BinaryFile(port::InputFile file)
    : file_(std::move(file)), time_of_day_(first_time_of_day(file_).value_or(0)) {}

/// Leaves `rest_` at the start of the record whose message it returns.
Bytes BinaryFile::find_next() {
  const std::uint64_t start = offset();
  while (!cut_) {
    if (rest_.size() < record_bytes_max) {
      file_.skip(peeked_bytes_ - rest_.size());
      rest_ = file_.peek(record_bytes_max);
      peeked_bytes_ = rest_.size();
    }
    if (rest_.empty()) return file_.cut() ? stop(start, file_.cut()->reason) : Bytes();
    const std::size_t size = rest_.size() < length_bytes ? 0 : message_size(rest_);
    // One marker may stand between two sessions. More zeros than that have replaced something.
    const bool follows_zeros = offset() > start + length_bytes;
    if (size != 0 && (follows_zeros || (load_big16(rest_.data()) != 0 && is_out_of_step(rest_)))) {
      return stop(start,
                  fmt::format("the file is damaged at or just before message {}", count_ + 1));
    }
    if (length_bytes + size > rest_.size()) {
      return stop(start, file_.cut() ? file_.cut()->reason
                                     : fmt::format("the file ends within message {}", count_ + 1));
    }
    if (size != 0) {
      lacks_lengths_ = load_big16(rest_.data()) == 0;
      return rest_.subspan(length_bytes, size);
    }
    if (lacks_lengths_ && rest_.size() > length_bytes && rest_[length_bytes] != std::byte{0}) {
      return stop(start, fmt::format("message {} has no length and an unknown type", count_ + 1));
    }
    rest_ = rest_.subspan(length_bytes);  // An end-of-session marker.
  }
  return {};
}

Bytes BinaryFile::stop(std::uint64_t at, std::string reason) {
  cut_ = {at, std::move(reason)};
  rest_ = {};
  return {};
}

}  // namespace fanwire::feed
