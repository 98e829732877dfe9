#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/fd.hpp"

namespace fanwire::cli {

/// Text in a wide encoding with no mark shows itself by its NUL bytes.
inline constexpr std::string_view nul_in_key =
    "the key holds a NUL byte; save the text as UTF-8, or as UTF-16 with a byte order mark";

/// Lines of text, however they were saved. LF or CRLF ends a line; so does CR, in an input that has
/// no LF. After a byte order mark, UTF-16 becomes UTF-8. All other bytes pass unchanged.
/// Errors are Error, and name the input.
class LineReader {
 public:
  /// The path "-" is standard input. A longer line than `line_bytes_max` is an error.
  LineReader(const std::filesystem::path& path, std::size_t line_bytes_max);
  LineReader(const LineReader&) = delete;
  LineReader& operator=(const LineReader&) = delete;
  ~LineReader();

  /// Waits for more input, once `next` has run dry. False at the end, or after a stop signal.
  bool fill();

  /// The next line that is already read, without its ending. It is valid until `fill`.
  std::optional<std::string_view> next() {
    const std::string_view rest = std::string_view(text_).substr(start_);
    const std::size_t size = rest.find(line_end_, searched_);
    if (size == std::string_view::npos) [[unlikely]] {
      searched_ = rest.size();
      return std::nullopt;
    }
    searched_ = 0;
    start_ += size + 1;
    ++line_number_;
    std::string_view line = rest.substr(0, size);
    while (line.ends_with('\r')) line.remove_suffix(1);
    // Files that were joined bring their marks along.
    if (line.starts_with(utf8_mark)) line.remove_prefix(utf8_mark.size());
    return line;
  }

  /// Whether the line that `next` gave last had a CR at its end.
  [[nodiscard]] bool had_carriage_return() const {
    return line_end_ == '\r' || (start_ >= 2 && text_[start_ - 2] == '\r');
  }

  template <class OnLine>
  void for_each(OnLine on_line) {
    while (fill()) {
      while (const auto line = next()) on_line(*line);
    }
  }

  /// Whether `fill` would return without waiting.
  [[nodiscard]] bool ready() const;

  [[nodiscard]] const std::string& name() const { return name_; }

  /// Whether a stop signal left input that had arrived unread.
  [[nodiscard]] bool left_unread() const;

  /// Throws Error for the line that `next` gave last.
  [[noreturn]] void refuse(std::string_view reason) const;

 private:
  static constexpr std::string_view utf8_mark = "\xEF\xBB\xBF";

  void decode(std::string_view bytes);
  void choose_line_end();

  std::string name_;
  base::Fd descriptor_;
  std::size_t line_bytes_max_;
  std::vector<char> block_;
  bool at_end_ = false;

  class Conversion;
  std::unique_ptr<Conversion> conversion_;
  bool invalid_ = false;  // What follows `text_` could not be converted.

  std::string text_;
  std::size_t start_ = 0;     // Of the next line.
  std::size_t searched_ = 0;  // Bytes from there that hold no line end.
  char line_end_ = '\n';
  bool line_end_known_ = false;
  std::uint64_t line_number_ = 0;
};

}  // namespace fanwire::cli
