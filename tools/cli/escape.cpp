#include "escape.hpp"

#include <emmintrin.h>
#include <utf8.h>

#include <algorithm>
#include <bit>

namespace fanwire::cli {
namespace {

/// Copies the leading bytes of `text` that are printable ASCII, other than a backslash or `also`,
/// and removes them from it. It may write as many bytes as `text` has.
char* copy_plain(char* out, std::string_view& text, char also) noexcept {
  while (text.size() >= sizeof(__m128i)) {
    const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(text.data()));
    _mm_storeu_si128(reinterpret_cast<__m128i*>(out), bytes);
    const auto equals = [&](char byte) { return _mm_cmpeq_epi8(bytes, _mm_set1_epi8(byte)); };
    // The comparison is signed, so it also finds the bytes above ASCII.
    const __m128i special =
        _mm_cmplt_epi8(bytes, _mm_set1_epi8(' ')) | equals('\x7f') | equals('\\') | equals(also);
    const auto plain = static_cast<std::size_t>(
        std::countr_zero(static_cast<std::uint16_t>(_mm_movemask_epi8(special))));
    text.remove_prefix(plain);
    out += plain;
    if (plain < sizeof(__m128i)) return out;
  }
  while (!text.empty()) {
    const char byte = text.front();
    if (byte < ' ' || byte == '\x7f' || byte == '\\' || byte == also) break;
    *out++ = byte;
    text.remove_prefix(1);
  }
  return out;
}

/// The length of the character that starts `text`; 0 if it is ASCII, a control or invalid.
std::size_t printable_wide_bytes(std::string_view text) noexcept {
  constexpr std::uint32_t last_control = 0x9f;
  const char* next = text.begin();
  std::uint32_t code = 0;
  const bool valid =
      utf8::internal::validate_next(next, text.end(), code) == utf8::internal::UTF8_OK;
  // Some readers split lines at the line and paragraph separators.
  if (!valid || code <= last_control || code == U'\u2028' || code == U'\u2029') return 0;
  return static_cast<std::size_t>(next - text.begin());
}

/// What follows the backslash in the byte's short escape, or 0 if it has none.
char escape_letter(char byte) noexcept {
  switch (byte) {
    case '\t':
      return 't';
    case '\n':
      return 'n';
    case '\r':
      return 'r';
    case '\\':
    case '"':
      return byte;
    default:
      return 0;
  }
}

enum class Dialect : std::uint8_t { reversible, controls_only, json };

template <Dialect dialect>
char* write(char* out, std::string_view text) noexcept {
  while (true) {
    out = copy_plain(out, text, dialect == Dialect::json ? '"' : '\\');
    if (text.empty()) return out;
    const char byte = text.front();
    std::size_t taken = byte < 0 ? printable_wide_bytes(text) : 0;
    if (dialect == Dialect::controls_only && byte == '\\') taken = 1;
    if (taken != 0) {
      out = std::copy_n(text.begin(), taken, out);
    } else if (const char letter = escape_letter(byte)) {
      *out++ = '\\';
      *out++ = letter;
    } else if (dialect == Dialect::json) {
      return nullptr;
    } else {
      constexpr std::string_view digits = "0123456789abcdef";
      *out++ = '\\';
      *out++ = 'x';
      *out++ = digits[static_cast<unsigned char>(byte) >> 4];
      *out++ = digits[byte & 0xf];
    }
    text.remove_prefix(std::max<std::size_t>(taken, 1));
  }
}

template <Dialect dialect>
std::string to_string(std::string_view text) {
  std::string escaped(text.size() * escape_growth_max, '\0');
  escaped.resize(static_cast<std::size_t>(write<dialect>(escaped.data(), text) - escaped.data()));
  return escaped;
}

}  // namespace

char* write_escaped(char* out, std::string_view text) noexcept {
  return write<Dialect::reversible>(out, text);
}

std::string escape(std::string_view text) { return to_string<Dialect::reversible>(text); }

std::string escape_controls(std::string_view text) {
  return to_string<Dialect::controls_only>(text);
}

std::string quote(std::string_view text) {
  constexpr std::size_t shown_bytes_max = 80;
  return '"' + escape(text.substr(0, shown_bytes_max)) +
         (text.size() > shown_bytes_max ? "\"..." : "\"");
}

char* write_json_text(char* out, std::string_view text) noexcept {
  *out++ = '"';
  out = write<Dialect::json>(out, text);
  if (out != nullptr) *out++ = '"';
  return out;
}

}  // namespace fanwire::cli
