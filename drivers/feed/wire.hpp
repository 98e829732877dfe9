// Integers and text as feeds write them.
#pragma once

#include <algorithm>
#include <bit>
#include <cstring>

#include "fanwire/types.hpp"
#include "port/byte_order.hpp"

namespace fanwire::feed {

using port::load_big16;
using port::load_big64;
using port::load_little;
using port::store_big;

/// Each message of a packet or a BinaryFILE follows its length.
inline constexpr std::size_t length_bytes = 2;

/// Returns the end of the copy. A feed's sizes come in no order, so the usual ones share one path,
/// where memcpy would branch on each.
[[gnu::always_inline]] inline std::byte* copy_message(std::byte* at, Bytes message) noexcept {
  constexpr std::size_t piece = 16;
  const std::size_t last = message.size() - piece;
  if (last > 3 * piece) [[unlikely]] {
    return std::copy(message.begin(), message.end(), at);
  }
  const std::size_t third = (last + 2) * 43 >> 7;  // Exact this far, and quicker than dividing.
  for (const std::size_t offset : {std::size_t{0}, third, last - third, last}) {
    std::memcpy(at + offset, message.data() + offset, piece);
  }
  return at + message.size();
}

[[nodiscard]] inline std::string_view without_padding(std::string_view text) noexcept {
  while (!text.empty() && (text.back() == ' ' || text.back() == '\0')) text.remove_suffix(1);
  return text;
}

/// Without the spaces on either side.
[[nodiscard]] inline std::string_view trimmed(std::string_view text) noexcept {
  text = text.substr(0, text.find_last_not_of(' ') + 1);
  return text.empty() ? text : text.substr(text.find_first_not_of(' '));
}

/// Writes `text` with `\xNN` for each space, backslash and byte that is not printable ASCII, so at
/// most four bytes for each. Returns the end.
inline char* write_printable(char* out, std::string_view text) noexcept {
  constexpr std::string_view digits = "0123456789abcdef";
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    if (byte > ' ' && byte <= '~' && byte != '\\') {
      *out++ = letter;
    } else {
      for (const char part : {'\\', 'x', digits[byte / 16U], digits[byte % 16U]}) *out++ = part;
    }
  }
  return out;
}

inline void append_printable(std::string& line, std::string_view text) {
  const std::size_t before = line.size();
  line.resize(before + 4 * text.size());
  line.resize(static_cast<std::size_t>(write_printable(&line[before], text) - line.data()));
}

}  // namespace fanwire::feed
