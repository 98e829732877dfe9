// The items in a data datagram. A message costs a few nanoseconds either way, so this is inline,
// and the widths of its fields are looked up instead of branched on.
#pragma once

#include <algorithm>
#include <array>
#include <cstring>

#include "link/protocol.hpp"

namespace fanwire::link::items {

// An item's first byte. A message's holds the widths of the fields that follow.
inline constexpr unsigned time_shift = 2;
inline constexpr unsigned wide_key = 0x10;
inline constexpr unsigned wide_length = 0x20;
inline constexpr unsigned with_key_text = 0x40;
inline constexpr unsigned notice = 0x80;
inline constexpr unsigned padding = 0xFF;

inline constexpr std::array<std::uint8_t, 4> skip_bytes{0, 1, 3, 8};
inline constexpr std::array<std::uint8_t, 4> time_bytes{0, 2, 4, 8};
inline constexpr std::array<std::uint64_t, 4> skip_masks{0, 0xFF, 0xFF'FFFF, ~0ULL};
inline constexpr std::array<std::uint64_t, 4> time_masks{0, 0xFFFF, 0xFFFF'FFFF, ~0ULL};

inline constexpr std::size_t head_bytes_max = 1 + 8 + 8 + 3 + 3;
inline constexpr std::size_t notice_head_bytes = 5;
/// Fields are loaded and stored as whole words, so buffers have this much to spare at their end.
inline constexpr std::size_t slack_bytes = 32;

[[gnu::always_inline]] inline std::uint64_t load(const std::byte* from) noexcept {
  std::uint64_t word = 0;
  std::memcpy(&word, from, sizeof word);
  return word;
}

[[gnu::always_inline]] inline void store(std::byte* to, std::uint64_t word) noexcept {
  std::memcpy(to, &word, sizeof word);
}

/// What a message's sequence and time are counted from. Each datagram starts afresh.
struct Previous {
  Sequence sequence = 0;
  std::uint64_t time = 0;
};

/// Writes all but a message's key text and payload, and returns the end. One that `Follows` is
/// known to have the next sequence.
template <bool Follows = false>
[[gnu::always_inline]] inline std::byte* write_head(std::byte* to, const Message& message,
                                                    Previous& previous, unsigned flags) noexcept {
  const std::uint64_t skip = Follows ? 0 : message.sequence - previous.sequence - 1;
  const auto time = static_cast<std::uint64_t>(message.time);
  const std::uint64_t step = time - previous.time;
  const auto key = static_cast<std::uint32_t>(message.key_id);
  const std::size_t length = message.payload.size();
  previous = {message.sequence, time};

  const unsigned skip_code = unsigned{skip != 0} + (skip > skip_masks[1]) + (skip > skip_masks[2]);
  const unsigned time_code = unsigned{step != 0} + (step > time_masks[1]) + (step > time_masks[2]);
  std::byte* const first = to++;
  flags |= skip_code | time_code << time_shift;
  if constexpr (!Follows) {
    store(to, skip);
    to += skip_bytes[skip_code];
  }
  store(to, step);
  to += time_bytes[time_code];
  if ((key >> 16 | length >> 8) == 0) [[likely]] {
    *first = static_cast<std::byte>(flags);
    store(to, key | length << 16);
    return to + 3;
  }
  const unsigned long_key = key > 0xFFFF;
  const unsigned long_length = length > 0xFF;
  *first = static_cast<std::byte>(flags | long_key * wide_key | long_length * wide_length);
  store(to, key);
  to += 2 + long_key;
  store(to, length);
  return to + 1 + 2 * long_length;
}

struct Head {
  std::uint32_t key = 0;
  std::uint32_t length = 0;
};

/// The reverse of write_head. The caller checks that the end is within the datagram.
[[gnu::always_inline]] inline const std::byte* read_head(const std::byte* from, Previous& previous,
                                                         Head& head) noexcept {
  const auto first = static_cast<unsigned>(*from++);
  previous.sequence += 1 + (load(from) & skip_masks[first & 3]);
  from += skip_bytes[first & 3];
  previous.time += load(from) & time_masks[first >> time_shift & 3];
  from += time_bytes[first >> time_shift & 3];
  // These two seldom change width, and a guess lets the next item start before this one is read.
  if ((first & (wide_key | wide_length)) == 0) [[likely]] {
    const auto both = static_cast<std::uint32_t>(load(from));
    head = {both & 0xFFFF, both >> 16 & 0xFF};
    return from + 3;
  }
  const bool long_key = (first & wide_key) != 0;
  head.key = static_cast<std::uint32_t>(load(from)) & (long_key ? 0xFF'FFFF : 0xFFFF);
  from += long_key ? 3 : 2;
  const bool long_length = (first & wide_length) != 0;
  head.length = static_cast<std::uint32_t>(load(from)) & (long_length ? 0xFF'FFFF : 0xFF);
  return from + (long_length ? 3 : 1);
}

/// Market data's sizes take no call.
[[gnu::always_inline]] inline void copy(std::byte* to, Bytes from) noexcept {
  constexpr std::size_t step = 16;
  const std::size_t size = from.size();
  if (size - step <= 2 * step) [[likely]] {
    const std::size_t middle = (size - step) / 2;
    std::memcpy(to, from.data(), step);
    std::memcpy(to + middle, from.data() + middle, step);
    std::memcpy(to + size - step, from.data() + size - step, step);
  } else if (size != 0) {
    std::memcpy(to, from.data(), size);
  }
}

/// Fills one datagram with items. Only the payload of the last may be cut.
class Packer {
 public:
  void start(std::byte* first, std::byte* end) noexcept {
    *this = {};
    first_ = next_ = first;
    end_ = end;
  }

  [[nodiscard]] std::size_t room() const noexcept { return static_cast<std::size_t>(end_ - next_); }
  [[nodiscard]] std::size_t size() const noexcept {
    return static_cast<std::size_t>(next_ - first_);
  }
  /// Items and parts of items.
  [[nodiscard]] std::size_t pieces() const noexcept { return pieces_; }
  /// Bytes at the start that belong to an item of an earlier datagram.
  [[nodiscard]] std::size_t carried() const noexcept { return carried_; }

  /// There must be room for `head_bytes_max` and the payload.
  template <bool Follows = false>
  [[gnu::always_inline]] void put_whole(const Message& message) noexcept {
    const Bytes payload = message.payload;
    std::byte* const to = write_head<Follows>(next_, message, previous_, 0);
    next_ = to + payload.size();
    ++pieces_;
    copy(to, payload);
  }

  // These put in what fits of an item from `offset` on, and advance that. True if it is all in.
  bool put(const Message& message, bool key_text, std::uint32_t& offset) noexcept;
  bool put_notice(Bytes body, std::uint32_t& offset) noexcept;

  /// Brings it to its full size, as datagrams that are sent together must be equal.
  void pad() noexcept;

 private:
  bool put_payload(Bytes payload, std::uint32_t& offset) noexcept;

  std::byte* first_ = nullptr;
  std::byte* next_ = nullptr;
  std::byte* end_ = nullptr;
  Previous previous_;
  std::size_t pieces_ = 0;
  std::size_t carried_ = 0;
};

}  // namespace fanwire::link::items
