// A real subscriber and a real engine. No call shows when a ring is refilled, so this case alone
// knows the ring's layout, and reads the subscriber's own mapping of it.
#include "engine/resume.hpp"

#include <fstream>

#include "ring/entry.hpp"
#include "systems/fanwire_history.hpp"

namespace fanwire::bench {
namespace {

/// Watches the only ring of this process.
class RingWatch {
 public:
  RingWatch() {
    std::ifstream maps("/proc/self/maps");
    std::string line;
    while (line.find("/memfd:fanwire-ring") == std::string::npos) {
      if (!std::getline(maps, line)) throw Error("the subscriber has mapped no ring");
    }
    const std::uintptr_t address = std::stoul(line, nullptr, 16);
    cursors_ = reinterpret_cast<const ring::Cursors*>(address);
    entries_ = reinterpret_cast<const ring::Entry*>(address + base::page_bytes);
  }

  [[nodiscard]] bool parked() const noexcept { return cursors_->producer_park.parked(); }
  [[nodiscard]] bool holds(std::uint32_t position) const noexcept {
    return entry(position).load_head().is_for(position);
  }
  /// The position that the publisher writes next.
  [[nodiscard]] std::uint32_t written() const noexcept {
    std::uint32_t position = consumed();
    while (holds(position)) ++position;
    return position;
  }
  /// False if it has written the whole replay instead.
  [[nodiscard]] bool await_parked() const noexcept {
    while (!parked()) {
      const std::uint32_t end = written();
      if (end != 0 && entry(end - 1).load_head().kind() == ring::Kind::end) return false;
    }
    return true;
  }
  /// The poll that delivers this message frees enough of a full ring to wake the publisher.
  [[nodiscard]] Sequence waking_sequence() const noexcept {
    return entry(consumed() | (ring::notify_every - 1)).sequence;
  }

 private:
  [[nodiscard]] const ring::Entry& entry(std::uint32_t position) const noexcept {
    return entries_[position % ring::capacity];
  }
  [[nodiscard]] std::uint32_t consumed() const noexcept {
    return cursors_->consumed.load(std::memory_order_relaxed);  // Relaxed: this thread writes it.
  }

  const ring::Cursors* cursors_;
  const ring::Entry* entries_;
};

void replay_in_fits(const Query& query, const std::filesystem::path& dir, Samples& samples) {
  Answer answer(query);
  Subscriber subscriber(stream_name, options_of(query, dir), Wait::spin);
  const RingWatch ring;
  while (ring.await_parked()) {
    // The publisher sleeps for as long as the floor's sleeper does.
    const Ticks due = ticks() + to_ticks(wake_period_ns);
    const std::uint32_t next = ring.written();
    const Sequence waking = ring.waking_sequence();
    Ticks freed = 0;
    bool was_parked = false;
    while (freed == 0) {
      subscriber.poll([&](const Message& message) {
        answer(message.payload);
        if (message.sequence < waking) return;
        // A poll frees its entries as soon as its last handler has returned.
        spin_until(due);
        was_parked = ring.parked() && !ring.holds(next);
        freed = ticks();
      });
    }
    while (!ring.holds(next)) {
    }
    samples.add(ticks_after_loads() - freed);
    if (!was_parked) throw Error("the replay publisher resumed before the clock started");
  }
  subscriber.run([&](const Message& message) { answer(message.payload); });
  static_cast<void>(answer.checked_span());
}

}  // namespace

std::uint32_t resume_messages_min() {
  return (ring::capacity + 2 * ring::notify_every) * ring::Entry::span_messages_max;
}

Figures resume_latency(Store& store) {
  return with_reader<FanwireNew>(store, [&](const FanwireNew::Reader& reader) {
    const std::uint32_t replays = scaled(7);
    const Query query = queries_of(store.history(), Query::Kind::everything).front();
    Samples samples(replays * query.count / ring::notify_every);
    for (std::uint32_t replay = 0; replay < replays; ++replay) {
      replay_in_fits(query, reader.dir(), samples);
    }
    return samples.percentiles();
  });
}

}  // namespace fanwire::bench
