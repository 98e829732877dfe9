// The ring from a publisher in another process to the sequencer.
#pragma once

#include <cstring>

#include "base/mapping.hpp"
#include "base/park.hpp"
#include "base/shared_pair.hpp"
#include "fanwire/detail/record.hpp"

namespace fanwire::ring {

/// A place in the ring, counted from its beginning, and the number of messages before it.
struct PublishCursor {
  std::uint64_t bytes = 0;
  std::uint64_t messages = 0;
};

struct PublishHeader {
  alignas(128) base::ParkWord sequencer_park;
  std::atomic<Status> refusal;  // Why the engine cannot take the next message.
  /// The engine keeps trying a message that a full disk refused. But a publisher that reports the
  /// refusal needs `journalled` to be final, so it first numbers a request for one last try.
  /// While that stands, the engine takes nothing. 0 is none.
  std::atomic<std::uint32_t> try_asked;
  std::atomic<std::uint32_t> try_failed;
  alignas(128) base::SharedPair<PublishCursor> journalled;
  alignas(128) base::ParkWord publisher_park;
};
static_assert(sizeof(PublishHeader) == 384);

/// Each message is a word of flags and sizes, the key, and the payload, each padded to 8 bytes.
/// As in the journal, a burst's first word is written last, and zero means that nothing is there.
/// A burst starts on a cache line of its own.
class PublishRing {
 public:
  static constexpr std::size_t capacity = 2 * payload_bytes_max;
  static constexpr std::size_t memory_bytes = base::page_bytes + capacity;
  static constexpr std::uint64_t ready = std::uint64_t{1} << 63;
  static constexpr std::uint64_t ends_burst = std::uint64_t{1} << 62;

  explicit PublishRing(const base::Fd& memory)
      : mapping_(base::Mapping::mirrored(memory, memory_bytes, capacity)) {
    mapping_.populate(base::Access::write, 0, mapping_.size());
  }

  [[nodiscard]] PublishHeader& header() const noexcept { return *mapping_.as<PublishHeader>(); }
  [[nodiscard]] std::byte* at(std::uint64_t bytes) const noexcept {
    return mapping_.data() + base::page_bytes + bytes % capacity;
  }
  [[nodiscard]] std::atomic<std::uint64_t>& word_at(std::uint64_t bytes) const noexcept {
    return *reinterpret_cast<std::atomic<std::uint64_t>*>(at(bytes));
  }

  static constexpr std::uint64_t word_for(std::size_t key_size, std::size_t payload_size) {
    return ready | key_size << 32 | payload_size;
  }
  static constexpr std::size_t key_size(std::uint64_t word) { return word >> 32 & 0xff; }
  static constexpr std::size_t payload_size(std::uint64_t word) { return word & 0xffffffff; }
  static constexpr std::size_t key_offset = 8;
  static constexpr std::size_t payload_offset(std::uint64_t word) {
    return key_offset + padded(key_size(word), 8);
  }
  /// Where the message after the one at `bytes` starts.
  static constexpr std::uint64_t after(std::uint64_t bytes, std::uint64_t word) {
    return padded(bytes + payload_offset(word) + payload_size(word),
                  (word & ends_burst) != 0 ? 64 : 8);
  }

 private:
  static constexpr std::uint64_t padded(std::uint64_t size, std::uint64_t unit) {
    return (size + unit - 1) & ~(unit - 1);
  }

  base::Mapping mapping_;
};

}  // namespace fanwire::ring
