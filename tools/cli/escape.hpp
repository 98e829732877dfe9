// Keeping users' bytes from acting as anything but text.
#pragma once

#include <string>
#include <string_view>

namespace fanwire::cli {

/// Escaping turns one byte into at most this many.
inline constexpr std::size_t escape_growth_max = 4;

/// Copies `text`, with \\, \t, \n and \r for those bytes and \xNN for other control characters and
/// for invalid UTF-8. Returns the end of the copy, and may scribble on the rest of its room.
char* write_escaped(char* out, std::string_view text) noexcept;

[[nodiscard]] std::string escape(std::string_view text);

/// Leaves backslashes alone, so that it can be applied to a line whose parts are escaped already.
[[nodiscard]] std::string escape_controls(std::string_view text);

/// For messages: escaped, in quotes, and shortened if it is long.
[[nodiscard]] std::string quote(std::string_view text);

/// Writes valid UTF-8 as a JSON string, or returns null if `text` is not that or holds control
/// characters other than tab, LF and CR. It needs room for escaping, and for the quotes.
char* write_json_text(char* out, std::string_view text) noexcept;

}  // namespace fanwire::cli
