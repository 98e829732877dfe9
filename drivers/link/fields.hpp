// Writes and reads values field by field. One `fields` function for each type serves both.
#pragma once

#include <array>
#include <cstring>

#include "link/protocol.hpp"

namespace fanwire::link::wire {

/// A list's count and a text's length: seven bits a byte, the lowest first.
inline constexpr unsigned more_bit = 0x80;

template <class Type>
concept Scalar = std::is_arithmetic_v<Type> || std::is_enum_v<Type>;

class Writer {
 public:
  /// With null it only measures. Otherwise there must be room.
  explicit Writer(std::byte* to) noexcept : to_(to) {}

  template <class... Values>
  void operator()(const Values&... values) noexcept {
    (put(values), ...);
  }
  template <class Enum>
  void choice(Enum value, Enum /*last*/) noexcept {
    put(value);
  }
  template <class Value>
  void list(const std::vector<Value>& values, std::size_t /*count_max*/) noexcept {
    count(values.size());
    for (const Value& value : values) put(value);
  }
  void raw(Bytes bytes) noexcept {
    if (to_ != nullptr && !bytes.empty()) std::memcpy(to_ + size_, bytes.data(), bytes.size());
    size_ += bytes.size();
  }

  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] Bytes written() const noexcept { return {to_, size_}; }

 private:
  void count(std::size_t value) noexcept {
    for (; value >= more_bit; value >>= 7) put(static_cast<std::uint8_t>(value | more_bit));
    put(static_cast<std::uint8_t>(value));
  }

  template <class Value>
  void put(const Value& value) noexcept {
    if constexpr (Scalar<Value>) {
      raw(std::as_bytes(std::span(&value, 1)));
    } else if constexpr (std::is_convertible_v<Value, std::string_view>) {
      count(value.size());
      raw(as_bytes(value));
    } else {
      fields(*this, const_cast<Value&>(value));  // Which only reads it.
    }
  }
  template <std::size_t Size>
  void put(const std::array<std::uint8_t, Size>& bytes) noexcept {
    raw(std::as_bytes(std::span(bytes)));
  }
  template <class Value>
  void put(const std::optional<Value>& value) noexcept {
    put(value.has_value());
    if (value) put(*value);
  }
  void put(const Notes& notes) noexcept {
    count(notes.size());
    for (const auto& [name, value] : notes) (*this)(name, value);
  }

  std::byte* to_;
  std::size_t size_ = 0;
};

/// After a fault it reads nothing more, so one check at the end is enough.
class Reader {
 public:
  explicit Reader(Bytes bytes) noexcept : rest_(bytes) {}

  template <class... Values>
  void operator()(Values&... values) {
    (get(values), ...);
  }
  template <class Enum>
  void choice(Enum& value, Enum last) noexcept {
    get(value);
    if (value > last) fail();
  }
  template <class Value>
  void list(std::vector<Value>& values, std::size_t count_max) {
    const std::size_t size = count();
    if (size > count_max) return fail();
    for (std::size_t index = 0; index < size && sound_; ++index) get(values.emplace_back());
  }

  [[nodiscard]] bool sound() const noexcept { return sound_; }
  [[nodiscard]] bool finished() const noexcept { return sound_ && rest_.empty(); }

 private:
  void fail() noexcept {
    sound_ = false;
    rest_ = {};
  }
  Bytes take(std::size_t size) noexcept {
    if (size > rest_.size()) {
      fail();
      return {};
    }
    const Bytes taken = rest_.first(size);
    rest_ = rest_.subspan(size);
    return taken;
  }
  std::size_t count() noexcept {
    std::size_t value = 0;
    for (unsigned shift = 0; shift < 28; shift += 7) {
      std::uint8_t byte = 0;
      get(byte);
      value |= std::size_t{byte & ~more_bit} << shift;
      if ((byte & more_bit) == 0) return value;
    }
    fail();
    return 0;
  }
  void copy_to(void* to, std::size_t size) noexcept {
    const Bytes bytes = take(size);
    if (!bytes.empty()) std::memcpy(to, bytes.data(), size);
  }

  template <class Value>
  void get(Value& value) {
    if constexpr (std::is_same_v<Value, bool>) {
      std::uint8_t byte = 0;
      choice(byte, std::uint8_t{1});
      value = byte != 0;
    } else if constexpr (Scalar<Value>) {
      copy_to(&value, sizeof value);
    } else if constexpr (std::is_convertible_v<Value, std::string_view>) {
      value = as_text(take(count()));
    } else {
      fields(*this, value);
    }
  }
  template <std::size_t Size>
  void get(std::array<std::uint8_t, Size>& bytes) noexcept {
    copy_to(bytes.data(), Size);
  }
  template <class Value>
  void get(std::optional<Value>& value) {
    bool present = false;
    get(present);
    if (present) get(value.emplace());
  }
  void get(Notes& notes) {
    for (std::size_t left = count(); left != 0 && sound_; --left) {
      std::string name;
      get(name);
      get(notes[name]);
    }
  }

  Bytes rest_;
  bool sound_ = true;
};

template <class Io>
void fields(Io& io, Point& point) {
  io(point.next, point.gaps);
}

template <class Io>
void fields(Io& io, Bookmark& bookmark) {
  io(bookmark.stream_id, bookmark.epoch, bookmark.at, bookmark.end, bookmark.snapshot_end,
     bookmark.lag_from);
}

}  // namespace fanwire::link::wire
