// How a poller hands its findings to the loop that is compiled together with the user's handler.
#pragma once

#include <utility>

#include "fanwire/detail/record.hpp"
#include "fanwire/message.hpp"

namespace fanwire::detail {

/// One event, or a run of records, for each of some subscriptions.
struct Delivery {
  const std::byte* base;
  const std::uint32_t* offsets;  // Of the records, from `base`.
  const std::uint64_t* tags;
  Sequence base_sequence;  // A record's index counts from here.
  KeyNames names;
  const Event* event;
  std::uint32_t count;  // 1 for an event.
  std::uint32_t tag_count;

  [[nodiscard, gnu::always_inline]] Message message(std::uint32_t item,
                                                    std::uint64_t tag) const noexcept {
    const Record& record = Record::at(base + offsets[item]);
    return {
        base_sequence + record.index, record.time, KeyId{record.key}, record.payload(), tag, names};
  }
};

/// The handler call that threw.
struct DeliveryPlace {
  std::size_t delivery = 0;
  std::uint32_t tag = 0;
  std::uint32_t item = 0;
};

template <class OnMessage, class OnEvent>
[[gnu::always_inline]] inline std::size_t deliver(std::span<const Delivery> deliveries,
                                                  DeliveryPlace& at, OnMessage& on_message,
                                                  OnEvent& on_event) {
  std::size_t calls = 0;
  for (at.delivery = 0; at.delivery < deliveries.size(); ++at.delivery) {
    const Delivery run = deliveries[at.delivery];
    calls += std::size_t{run.count} * run.tag_count;
    at.tag = at.item = 0;
    if (run.event != nullptr) [[unlikely]] {
      on_event(*run.event);
      continue;
    }
    if (run.tag_count > 1 && run.count == 1) {
      // A lone message for many, whose latency depends on how tight this loop is.
      Message message = run.message(0, 0);
      do {
        message.tag = run.tags[at.tag];
        on_message(std::as_const(message));
      } while (++at.tag < run.tag_count);
      continue;
    }
    do {
      const std::uint64_t tag = run.tags[at.tag];
      at.item = 0;
      do {
        const Message message = run.message(at.item, tag);
        on_message(message);
      } while (++at.item < run.count);
    } while (++at.tag < run.tag_count);
  }
  return calls;
}

}  // namespace fanwire::detail
