// The synthetic messages of a round, and who should get each.
#pragma once

#include <cstring>
#include <string>
#include <vector>

#include "fanwire/types.hpp"

namespace fanwire::bench {

inline constexpr std::uint32_t key_count = 8192;
inline constexpr std::uint32_t keys_per_subscriber = 82;
inline constexpr std::uint32_t burst_messages = 32;
inline constexpr std::size_t small_payload_bytes = 40;
inline constexpr std::size_t large_payload_bytes = 1024;

/// A key's text, of six characters or more.
[[nodiscard]] std::string key_name(std::uint32_t key);

[[nodiscard, gnu::always_inline]] inline std::uint64_t load_word(const std::byte* from) noexcept {
  std::uint64_t word = 0;
  std::memcpy(&word, from, sizeof word);
  return word;
}

/// A message's first 8 bytes, from which the rest follow.
struct Stamp {
  std::uint64_t word;

  [[nodiscard]] std::uint32_t index() const noexcept { return static_cast<std::uint32_t>(word); }
  [[nodiscard]] std::uint16_t key() const noexcept {
    return static_cast<std::uint16_t>(word >> 32);
  }
  /// The subscriber that reads the clock for it.
  [[nodiscard]] std::uint64_t timer() const noexcept { return word >> 48; }
  /// Its last 8 bytes. The factor is even, so that the sum of both ends tells all stamps apart.
  [[nodiscard]] std::uint64_t tail() const noexcept { return word * 0x9E37'79B9'7F4A'7C16; }

  /// Writes every byte of the payload.
  template <std::size_t Size>
  [[gnu::always_inline]] void write(std::byte* payload) const noexcept {
    const std::uint64_t head = word;
    const std::uint64_t last = tail();
    if constexpr (Size >= 16) {
      for (std::size_t at = 0; at < Size - 8; at += 8) std::memcpy(payload + at, &head, 8);
      std::memcpy(payload + Size - 8, &last, 8);
    } else {
      std::memcpy(payload, &head, Size);
    }
  }
};

/// The keys, drawn ahead by Zipf's law or uniformly. Pass it by value, and it stays in a register.
class Script {
 public:
  /// Too many for a branch predictor to learn, and few enough to leave the caches to the system.
  static constexpr std::uint32_t period = 1U << 17;

  explicit Script(bool uniform = false);

  [[nodiscard]] Stamp operator[](std::uint32_t index) const noexcept {
    return {std::uint64_t{keys_[index % period]} << 32 | index};
  }

 private:
  const std::uint16_t* keys_;
};

struct Audience {
  std::uint32_t subscribers = 1;
  bool keyed = false;
  std::uint32_t keys_each = keys_per_subscriber;
  bool uniform = false;  ///< Every key is as likely.

  /// As in `all:8`, `keyed:64`, `uniform:64` or, with more keys each, `wide:64`.
  [[nodiscard]] std::string name() const;
};

class Workload {
 public:
  /// If `timed`, each message names one of its subscribers as its timer.
  Workload(Audience audience, std::uint32_t messages, bool timed);

  [[nodiscard]] Audience audience() const noexcept { return audience_; }
  [[nodiscard]] std::uint32_t messages() const noexcept { return messages_; }
  [[nodiscard]] Script script() const noexcept { return script_; }

  [[nodiscard]] Stamp stamp(std::uint32_t index) const noexcept {
    const std::uint64_t timer = timers_.empty() ? 0 : timers_[index % Script::period];
    return {script_[index].word | timer << 48};
  }

  /// Empty for a subscriber that wants everything.
  [[nodiscard]] std::span<const std::uint16_t> keys_of(std::uint32_t subscriber) const noexcept {
    return keys_[subscriber];
  }
  [[nodiscard]] std::span<const std::uint16_t> subscribers_of(std::uint16_t key) const noexcept {
    return subscribers_[audience_.keyed ? key : 0];
  }

  /// How many handler calls the whole round makes.
  [[nodiscard]] std::uint64_t deliveries() const noexcept { return deliveries_; }

 private:
  Audience audience_;
  std::uint32_t messages_;
  Script script_;
  std::vector<std::vector<std::uint16_t>> keys_;
  std::vector<std::vector<std::uint16_t>> subscribers_;
  std::vector<std::uint16_t> timers_;
  std::uint64_t deliveries_ = 0;
};

}  // namespace fanwire::bench
