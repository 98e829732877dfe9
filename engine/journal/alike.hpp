// Checking a run of small messages of one size, as a stream of structs has, at half the usual cost.
#pragma once

#include <utility>

#include "journal/format.hpp"

namespace fanwire::journal {

/// With the size known, the checksum needs no loop, and no address waits for a record's head.
template <std::size_t Words>
[[nodiscard]] std::uint32_t count_alike_of(const std::byte* at, std::uint32_t head,
                                           std::uint32_t count_max) noexcept {
  const std::uint32_t first_index = Record::at(at).index;
  std::uint32_t count = 0;
  for (; count < count_max; ++count, at += sizeof(Record) + 8 * Words) {
    const Record& record = Record::at(at);
    __builtin_prefetch(at + 2048);
    if (record.load_head() != head || record.index != first_index + count) break;
    if (!is_sound(record, head, 8 * Words)) break;
  }
  return count;
}

/// How many sound messages of one size stand in a row at the start of `records`, up to `count_max`.
/// 0 if the first is large, or no message.
[[nodiscard]] inline std::uint32_t count_alike(Bytes records, std::uint64_t count_max) noexcept {
  static constexpr auto by_words = []<std::size_t... Words>(std::index_sequence<Words...>) {
    return std::array{&count_alike_of<Words>...};
  }(std::make_index_sequence<14>());
  if (records.size() < sizeof(Record)) return 0;
  const std::uint32_t head = Record::at(records.data()).load_head();
  const std::size_t stride = Record::stride_for(head & Record::length_mask);
  const std::size_t words = (stride - sizeof(Record)) / 8;
  if (!Record::is_message(head) || words >= by_words.size()) return 0;
  return by_words[words](records.data(), head,
                         static_cast<std::uint32_t>(std::min(count_max, records.size() / stride)));
}

}  // namespace fanwire::journal
