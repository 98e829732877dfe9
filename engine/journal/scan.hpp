#pragma once

#include "journal/segment.hpp"

namespace fanwire::journal {

/// Checks each record from `at`, and calls `on_record(record, offset)` until that returns false.
/// It calls `on_damage(offset)` where a bad stretch begins, and goes on after it. Returns where it
/// stopped: there, at the end mark or at `end`.
template <class OnRecord, class OnDamage>
std::uint32_t scan(const Segment& segment, std::uint32_t at, std::uint32_t end,
                   OnRecord&& on_record, OnDamage&& on_damage) {
  const Bytes file = segment.bytes();
  while (at < end) {
    if (examine(file, at) != Found::record) [[unlikely]] {
      on_damage(at);
      at = find_record_after(file, at, end).value_or(end);
      continue;
    }
    const Record& record = Record::at(file.data() + at);
    __builtin_prefetch(file.data() + at + 2048);
    if (record.kind() == RecordKind::end || !on_record(record, at)) break;
    at += record.stride();
  }
  return at;
}

}  // namespace fanwire::journal
