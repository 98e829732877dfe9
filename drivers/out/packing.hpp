// Packs a run of messages without calling their sink for each.
#pragma once

#include "fanwire/detail/record.hpp"
#include "feed/wire.hpp"

namespace fanwire::out {

template <class Sink>
concept Packs = requires(Sink sink, std::byte* at, std::uint64_t count) {
  /// Where further messages may go with no other step.
  { sink.room() } -> std::same_as<std::span<std::byte>>;
  /// Writes the `framing_bytes` that go before a payload of that size.
  Sink::frame(at, count);
  sink.packed(at, count);
};

/// Packs the records at these offsets while they fit, and returns how many did. In a function of
/// its own the loop's state stays in registers, whereas a sink's is loaded again after each store.
template <Packs Sink>
[[gnu::noinline]] std::uint32_t pack(Sink& sink, const std::byte* base,
                                     std::span<const std::uint32_t> offsets,
                                     bool is_behind) noexcept {
  const std::span<std::byte> room = sink.room();
  std::byte* next = room.data();
  const std::byte* const end = next + room.size();
  // The records of the next poll come from memory meanwhile. At the tail they are the writer's.
  const std::byte* const ahead = base + (is_behind ? 24 << 10 : 0);
  // The usual sizes all take one wide copy. It stays within the segment, which has room for an end
  // mark after any record.
  constexpr std::size_t wide_bytes = 48;
  constexpr std::size_t wide_bytes_min = wide_bytes - sizeof(detail::Record) - 7;
  std::uint32_t count = 0;
  for (; count < offsets.size(); ++count) {
    const Bytes payload = detail::Record::at(base + offsets[count]).payload();
    __builtin_prefetch(ahead + offsets[count]);
    const auto left = static_cast<std::size_t>(end - next);
    if (payload.size() - wide_bytes_min <= wide_bytes - wide_bytes_min &&
        left >= Sink::framing_bytes + wide_bytes) [[likely]] {
      std::memcpy(next + Sink::framing_bytes, payload.data(), wide_bytes);
    } else if (left >= Sink::framing_bytes + payload.size()) {
      feed::copy_message(next + Sink::framing_bytes, payload);
    } else {
      break;
    }
    Sink::frame(next, payload.size());
    next += Sink::framing_bytes + payload.size();
  }
  sink.packed(next, count);
  return count;
}

}  // namespace fanwire::out
