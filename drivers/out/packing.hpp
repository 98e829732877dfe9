// Packs a run of messages without calling their sink for each.
#pragma once

#include "fanwire/detail/record.hpp"

namespace fanwire::out {

template <class Sink>
concept Packs = requires(Sink sink, std::byte* at, Bytes payload, std::uint64_t count) {
  /// Where further messages may go with no other step.
  { sink.room() } -> std::same_as<std::span<std::byte>>;
  /// Writes one, with `framing_bytes` more than its payload, and returns its end.
  { Sink::pack(at, payload) } -> std::same_as<std::byte*>;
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
  std::uint32_t count = 0;
  for (const std::uint32_t offset : offsets) {
    const Bytes payload = detail::Record::at(base + offset).payload();
    if (Sink::framing_bytes + payload.size() > static_cast<std::size_t>(end - next)) break;
    __builtin_prefetch(ahead + offset);
    next = Sink::pack(next, payload);
    ++count;
  }
  sink.packed(next, count);
  return count;
}

}  // namespace fanwire::out
