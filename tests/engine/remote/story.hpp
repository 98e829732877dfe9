// What the tests of resuming share: a stream with every kind of record, and a reader of it.
#pragma once

#include <fmt/core.h>

#include <random>

#include "engine/fixture.hpp"

namespace fanwire::testing {

/// Messages of ten keys and none, one a nanosecond, with a feed's gaps among them and at the end.
inline void publish_story(Stream& stream, std::size_t count, std::size_t padding = 0) {
  std::mt19937_64 random(stream.last_sequence());
  Sequence sequence = stream.last_sequence();
  for (std::size_t i = 1; i <= count; ++i) {
    Batch batch = stream.batch(static_cast<TimeNs>(++sequence));
    const std::uint64_t draw = random();
    const std::string key = draw % 11 == 0 ? "" : fmt::format("k{}", draw % 11);
    check(batch.publish(key, fmt::format("{:{}}", sequence, padding)));
    for (std::uint64_t gap = 0; (draw / 11 % 7 == 0 || i == count) && gap <= draw % 3; ++gap) {
      check(batch.gap(sequence * 10 + gap, 1));
    }
  }
}

/// Keeps the messages and gaps apart from the other events.
struct Story {
  void operator()(const Message& message) {
    lines.push_back(line_of(message));
    bookmark.pass(message.sequence);
  }
  void operator()(const Event& event) {
    if (event.kind == Event::Kind::gap) lines.push_back(line_of(event));
    if (event.kind != Event::Kind::gap) events.push_back(event);
    bookmark = event.bookmark;
  }
  [[nodiscard]] std::ptrdiff_t count(Event::Kind kind) const {
    return std::ranges::count(events, kind, &Event::kind);
  }
  /// Throws if that does not happen within a minute.
  void read_until(Poller& poller, const std::function<bool()>& enough) {
    eventually([&] {
      while (!enough() && poller.poll(*this, *this) != 0) continue;
      return enough();
    });
  }
  void read_to_end(Poller& poller) {
    read_until(poller, [&] { return poller.done(); });
  }

  Lines lines;
  std::vector<Event> events;
  Bookmark bookmark;
};

}  // namespace fanwire::testing
