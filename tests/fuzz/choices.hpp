// An input as a series of choices, and the making of seeds in that form.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <string>
#include <string_view>

namespace fanwire::fuzz {

/// Past the input's end, every choice is 0.
class Choices {
 public:
  Choices(const std::uint8_t* data, std::size_t size)
      : rest_(reinterpret_cast<const char*>(data), size) {}

  [[nodiscard]] bool more() const { return !rest_.empty(); }

  std::string_view bytes(std::size_t size) {
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(taken.size());
    return taken;
  }
  /// After a byte that gives its size.
  std::string_view text() { return bytes(take<std::uint8_t>()); }

  template <class Plain>
  Plain take() {
    Plain value{};
    bytes(sizeof(value)).copy(reinterpret_cast<char*>(&value), sizeof(value));
    return value;
  }
  /// One byte's worth.
  unsigned below(std::size_t count) { return static_cast<unsigned>(take<std::uint8_t>() % count); }

 private:
  std::string_view rest_;
};

/// For seeds: one byte each.
inline std::string choose(std::initializer_list<unsigned> choices) {
  std::string bytes;
  for (const unsigned choice : choices) bytes += static_cast<char>(choice);
  return bytes;
}

template <class Plain>
std::string plain(const Plain& value) {
  return {reinterpret_cast<const char*>(&value), sizeof(value)};
}

}  // namespace fanwire::fuzz
