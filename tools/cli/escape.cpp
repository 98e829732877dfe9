#include "escape.hpp"

#include <emmintrin.h>
#include <utf8.h>

#include <algorithm>
#include <array>
#include <cstring>

namespace fanwire::cli {
namespace {

constexpr std::size_t block_bytes = sizeof(__m128i);

__m128i load_block(const char* in) noexcept {
  return _mm_loadu_si128(reinterpret_cast<const __m128i*>(in));
}

/// Copies a block, and says whether it is all printable ASCII, other than a backslash or `also`.
bool copy_plain_block(char* out, const char* in, char also) noexcept {
  const __m128i bytes = load_block(in);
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

/// By the byte, plus 256 if it is part of a printable wide character.
template <Dialect dialect>
constexpr std::array<Spelling, 512> spellings = [] {
  std::array<Spelling, 512> all{};
  for (unsigned byte = 0; byte < 256; ++byte) {
    all[byte] = spell(byte, dialect);
    all[byte + 256] = {{static_cast<char>(byte)}, 1};
  }
  return all;
}();

/// False if the dialect cannot hold it.
template <Dialect dialect>
bool put(char*& out, std::size_t index) noexcept {
  const Spelling spelling = spellings<dialect>[index];
  std::memcpy(out, spelling.text.data(), spelling.text.size());
  out += spelling.size;
  return dialect != Dialect::json || spelling.size != 0;
}

/// A block's places in `spellings`. Binary data holds characters of two bytes by chance, so often
/// that a branch on each would take most of the time.
struct Places {
  std::array<std::uint16_t, block_bytes> of_byte;
  bool ends_within_character;

  static constexpr std::size_t bytes_read = block_bytes + 2;

  /// False if a character of more bytes may start in the block.
  bool find(const char* in) noexcept {
    // Comparisons are signed, which keeps the order of the bytes above ASCII.
    const auto above = [](__m128i bytes, char byte) {
      return _mm_cmpgt_epi8(bytes, _mm_set1_epi8(byte));
    };
    const auto continues = [](__m128i bytes) {
      return _mm_cmplt_epi8(bytes, _mm_set1_epi8('\xC0'));
    };
    const __m128i bytes = load_block(in);
    const __m128i next = load_block(in + 1);
    const __m128i leads = ~above(bytes, '\xFF') & continues(next);
    const __m128i leads_more = leads & above(bytes, '\xDF');
    if (_mm_movemask_epi8(leads_more & continues(load_block(in + 2))) != 0) return false;
    // The first that is printable is C2 A0.
    const __m128i firsts =
        leads & ~leads_more & (above(bytes, '\xC2') | (above(bytes, '\xC1') & above(next, '\x9F')));
    const __m128i wide = (firsts | _mm_slli_si128(firsts, 1)) & _mm_set1_epi8(1);
    auto* const halves = reinterpret_cast<__m128i*>(of_byte.data());
    _mm_storeu_si128(halves, _mm_unpacklo_epi8(bytes, wide));
    _mm_storeu_si128(halves + 1, _mm_unpackhi_epi8(bytes, wide));
    ends_within_character = _mm_movemask_epi8(firsts) >> (block_bytes - 1) != 0;
    return true;
  }
};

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
    if (Places places; left() >= Places::bytes_read && places.find(in)) {
      for (const std::uint16_t place : places.of_byte) {
        if (!put<dialect>(out, place)) return nullptr;
      }
      in += block_bytes;
      *out = *in;
      out += places.ends_within_character;
      in += places.ends_within_character;
      continue;
    }
    for (const char* const stop = in + std::min(left(), block_bytes); in < stop;) {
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
      if (!put<dialect>(out, byte)) return nullptr;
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
