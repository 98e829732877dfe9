#include "escape.hpp"

#include <emmintrin.h>
#include <utf8.h>

#include <algorithm>
#include <array>
#include <cstring>

namespace fanwire::cli {
namespace {

constexpr std::size_t block_bytes = sizeof(__m128i);

/// Copies a block, and says whether it is all printable ASCII, other than a backslash or `also`.
bool copy_plain_block(char* out, const char* in, char also) noexcept {
  const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(in));
  _mm_storeu_si128(reinterpret_cast<__m128i*>(out), bytes);
  const auto equals = [&](char byte) { return _mm_cmpeq_epi8(bytes, _mm_set1_epi8(byte)); };
  // The comparison is signed, so it also finds the bytes above ASCII.
  return _mm_movemask_epi8(_mm_cmplt_epi8(bytes, _mm_set1_epi8(' ')) | equals('\x7f') |
                           equals('\\') | equals(also)) == 0;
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

enum class Dialect : std::uint8_t { reversible, controls_only, json };

/// How one byte is written. A size of 0 means that the dialect cannot hold it.
struct Spelling {
  std::array<char, escape_growth_max> text;
  std::uint32_t size;
};

constexpr Spelling spell(unsigned byte, Dialect dialect) {
  constexpr std::string_view digits = "0123456789abcdef";
  constexpr std::string_view shortened = "\t\n\r";
  const auto letter = static_cast<char>(byte);
  if (const std::size_t at = shortened.find(letter); at != std::string_view::npos) {
    return {{'\\', "tnr"[at]}, 2};
  }
  if ((letter == '\\' && dialect != Dialect::controls_only) ||
      (letter == '"' && dialect == Dialect::json)) {
    return {{'\\', letter}, 2};
  }
  if (byte >= ' ' && byte <= '~') return {{letter}, 1};
  return {{'\\', 'x', digits[byte / 16], digits[byte % 16]}, dialect == Dialect::json ? 0U : 4U};
}

template <Dialect dialect>
constexpr std::array<Spelling, 256> spellings = [] {
  std::array<Spelling, 256> all{};
  for (unsigned byte = 0; byte < all.size(); ++byte) all[byte] = spell(byte, dialect);
  return all;
}();

/// Plain text goes a block at a time. The rest goes by table, since a branch on each byte of binary
/// data would be mispredicted.
template <Dialect dialect>
char* write(char* out, std::string_view text) noexcept {
  constexpr char also = dialect == Dialect::json ? '"' : '\\';
  const char* in = text.begin();
  const char* const end = text.end();
  const auto left = [&] { return static_cast<std::size_t>(end - in); };
  while (in != end) {
    const char* const plain_from = in;
    for (; left() >= block_bytes && copy_plain_block(out, in, also); in += block_bytes) {
      out += block_bytes;
    }
    // The last block overlaps the one before.
    if (left() < block_bytes && in != plain_from &&
        copy_plain_block(out + left() - block_bytes, end - block_bytes, also)) {
      return out + left();
    }
    for (const char* const stop = in + std::min(left(), 4 * block_bytes); in < stop;) {
      const auto byte = static_cast<unsigned char>(*in);
      const auto next = static_cast<unsigned char>(left() > 1 ? in[1] : 0);
      // One test for a byte that leads a wide character and one that continues it.
      if (((byte << 8 | next) & 0xC0C0) == 0xC080) [[unlikely]] {
        if (const std::size_t size = printable_wide_bytes({in, end})) {
          for (const char part : std::string_view(in, size)) *out++ = part;
          in += size;
          continue;
        }
      }
      const Spelling& spelling = spellings<dialect>[byte];
      if (dialect == Dialect::json && spelling.size == 0) return nullptr;
      std::memcpy(out, spelling.text.data(), spelling.text.size());
      out += spelling.size;
      ++in;
    }
  }
  return out;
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
