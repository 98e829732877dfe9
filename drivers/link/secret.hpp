// The secret that the hosts of a link share.
#pragma once

#include <array>

#include "fanwire/types.hpp"

namespace fanwire::link {

/// 32 bytes that are wiped when they go, and that nothing can print.
class Key {
 public:
  static constexpr std::size_t size = 32;

  Key() = default;
  Key(const Key&) = default;
  Key& operator=(const Key&) = default;
  ~Key();

  /// From the system's generator.
  [[nodiscard]] static Key random();
  /// A hash of `text`. Simulations make their seeds so.
  [[nodiscard]] static Key from(std::string_view text);

  [[nodiscard]] unsigned char* data() noexcept { return bytes_.data(); }
  [[nodiscard]] const unsigned char* data() const noexcept { return bytes_.data(); }

 private:
  std::array<unsigned char, size> bytes_{};
};

using Secret = Key;

inline constexpr std::size_t secret_characters_min = 16;

/// The text of a new secret, without a line end.
[[nodiscard]] std::string new_secret_text();

/// A secret is one line of ASCII. Blanks or quotes around it, blank lines, lines that start with
/// `#`, any line ends and UTF-8 or UTF-16 make no difference. Throws Error, which names `origin`
/// and never shows the text.
[[nodiscard]] Secret parse_secret(std::string_view text, std::string_view origin);
/// Reads a file or a pipe as parse_secret does. Throws Error.
[[nodiscard]] Secret read_secret(const std::filesystem::path& file);

}  // namespace fanwire::link
