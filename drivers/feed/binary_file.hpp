// Reads Nasdaq's BinaryFILE: ITCH 5.0 messages, each after its length.
#pragma once

#include "feed/calendar.hpp"
#include "feed/framings.hpp"
#include "feed/layouts.hpp"
#include "port/input_file.hpp"

namespace fanwire::feed {

/// Looks at the first records, and skips none.
[[nodiscard]] bool is_binary_file(port::InputFile& file);

/// It also reads files whose lengths are all zero, by the length of each type.
class BinaryFile {
 public:
  explicit BinaryFile(port::InputFile file);

  /// The next message, valid until the next call. Empty at the end. Throws Error if reading fails.
  [[nodiscard]] Bytes next() {
    Bytes message;
    if (rest_.size() >= length_bytes) message = MoldFraming::message_at(rest_.data());
    if (length_bytes + message.size() > rest_.size() || !has_time(message)) [[unlikely]] {
      message = find_next();
      if (message.empty()) return {};
      if (has_time(message)) time_of_day_ = itch::time_of_day(message);
    } else {
      time_of_day_ = itch::time_of_day(message);
    }
    rest_ = rest_.subspan(length_bytes + message.size());
    ++count_;
    return message;
  }

  /// That of the message last returned. One of an unknown type takes its neighbour's.
  [[nodiscard]] TimeNs time_of_day() const noexcept { return time_of_day_; }
  /// How many messages have been returned.
  [[nodiscard]] std::uint64_t count() const noexcept { return count_; }
  /// At the end: set if the file is cut or damaged, with the end of its last whole message.
  [[nodiscard]] const std::optional<port::Cut>& cut() const noexcept { return cut_; }
  [[nodiscard]] const port::InputFile& input() const noexcept { return file_; }

  [[nodiscard]] static bool has_time(Bytes message) noexcept {
    return itch::is_known(message) && itch::time_of_day(message) < day_ns;
  }

 private:
  Bytes find_next();
  [[nodiscard]] std::uint64_t offset() const noexcept {
    return file_.offset() + peeked_bytes_ - rest_.size();
  }
  Bytes stop(std::uint64_t at, std::string reason);

  port::InputFile file_;
  std::size_t peeked_bytes_ = 0;
  Bytes rest_;  // Of what was peeked.
  std::uint64_t count_ = 0;
  TimeNs time_of_day_ = 0;
  bool lacks_lengths_ = false;
  std::optional<port::Cut> cut_;
};

}  // namespace fanwire::feed
