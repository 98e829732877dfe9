#include "stream/ingress.hpp"

#include "base/error.hpp"

namespace fanwire::stream {

using ring::PublishRing;

Inlet::Inlet(const base::Fd& memory, base::Fd its_event, Alarm& its_alarm)
    : ring(memory), event(std::move(its_event)), alarm(its_alarm) {
  alarm.epoll.add(event, base::Epoll::signals);
}

bool Inlet::take_try() noexcept {
  const std::uint32_t asked = ring.header().try_asked;
  return std::exchange(tried, asked) != asked || asked == 0;
}

bool Inlet::tell_refusal() noexcept {
  if (!refusal_is_untold || (refusal != Status::ok && (due || due_next))) return false;
  refusal_is_untold = false;
  ring.header().refusal.store(refusal);
  ring.header().try_failed = refusal != Status::ok ? tried : 0;
  return true;
}

Ingress::Ingress(Stream& stream, Sequencer& sequencer, Alarm& alarm, const Recovered& recovered,
                 const SharedState& shared)
    : stream_(stream),
      sequencer_(sequencer),
      alarm_(alarm),
      recovered_(recovered),
      shared_(shared),
      synced_(shared.synced) {
  active_.reserve(publishers_max);
}

Inlet* Ingress::attach(std::uint64_t id, const base::Fd& memory, base::Fd event) {
  reap();
  if (by_id_.contains(id)) return nullptr;
  if (by_id_.size() == publishers_max) {
    base::fail("the stream has reached its limit of {} publishers", publishers_max);
  }
  base::check_shared_memory(memory, PublishRing::memory_bytes);
  auto inlet = std::make_unique<Inlet>(memory, std::move(event), alarm_);
  ring::PublishHeader& header = inlet->ring.header();
  const auto cursor = header.journalled.try_load();
  if (!cursor || cursor->bytes % 8 != 0) base::fail("the publisher's ring is corrupt");
  inlet->cursor = *cursor;
  inlet->source = {fmt::format("{}{:016x}", publisher_source_prefix, id), cursor->messages};
  if (const auto known = recovered_.sources.find(inlet->source.name);
      known != recovered_.sources.end() && known->second > cursor->messages) {
    inlet->repeats = known->second - cursor->messages;
    inlet->source.next_number = known->second;
  }
  header.try_asked = 0;
  header.refusal.store(Status::ok);
  header.sequencer_park.unpark();

  Inlet* const attached = (by_id_[id] = std::move(inlet)).get();
  {
    const std::scoped_lock lock(mutex_);
    arrivals_.push_back(attached);
  }
  changed_ = true;
  base::signal_eventfd(alarm_.event);
  return attached;
}

void Ingress::hang_up(Inlet& inlet) noexcept {
  inlet.hung_up = true;
  changed_ = true;
  base::signal_eventfd(alarm_.event);
}

bool Ingress::reap() {
  std::erase_if(by_id_, [](const auto& entry) { return entry.second->finished.load(); });
  return std::any_of(by_id_.begin(), by_id_.end(),
                     [](const auto& entry) { return entry.second->hung_up.load(); });
}

void Ingress::update_inlets() noexcept {
  changed_ = false;
  if (const std::unique_lock lock(mutex_, std::try_to_lock); lock) {
    active_.insert(active_.end(), arrivals_.begin(), arrivals_.end());
    arrivals_.clear();
  } else {
    changed_ = true;
  }
  std::erase_if(active_, [&](Inlet* inlet) {
    if (!inlet->hung_up) return false;
    const bool pending = (inlet->ring.word_at(inlet->cursor.bytes) & PublishRing::ready) != 0;
    // If it attaches again, it must know of all that was journalled.
    if ((pending && inlet->refusal == Status::ok) || (inlet->due && !shared_.journal.broken)) {
      changed_ = true;
      return false;
    }
    sequencer_.finish(inlet->source);
    inlet->finished = true;
    return true;
  });
}

std::size_t Ingress::poll() noexcept {
  // Relaxed: a hint, which update_inlets reads again in order.
  if (changed_.load(std::memory_order_relaxed)) [[unlikely]] {
    update_inlets();
  }
  std::size_t messages = 0;
  for (Inlet* inlet : active_) {
    // order(publish): pairs with the publisher's commit, and so covers its whole burst.
    const std::uint64_t word =
        inlet->ring.word_at(inlet->cursor.bytes).load(std::memory_order_acquire);
    if ((word & PublishRing::ready) != 0 && !inlet->broken &&
        (inlet->refusal == Status::ok || inlet->take_try())) {
      messages += drain(*inlet, word);
    } else {
      inlet->was_idle = true;
    }
  }
  if (synced_) [[unlikely]] {
    send_receipts();
  }
  return messages;
}

void Ingress::send_receipts() noexcept {
  const Sequence durable = shared_.journal.tail.load().sequence;
  for (Inlet* inlet : active_) {
    if (!inlet->due) inlet->due = std::exchange(inlet->due_next, {});
    ring::PublishHeader& header = inlet->ring.header();
    bool news = false;
    for (; inlet->due && inlet->due->sequence <= durable; news = true) {
      header.journalled.store(inlet->due->cursor);
      inlet->due = std::exchange(inlet->due_next, {});
    }
    news = inlet->tell_refusal() || news;
    if (shared_.journal.broken && !std::exchange(inlet->broken, true)) {
      header.refusal.store(inlet->refusal = Status::journal_failed);
      news = true;
    }
    if (news) header.publisher_park.fence_and_wake();
  }
}

// The publisher can change its ring at any moment, so each part is read once and checked after.
[[gnu::always_inline]] inline Status Ingress::copy(Batch& batch, const Inlet& inlet,
                                                   std::uint64_t word) noexcept {
  const std::byte* const message = inlet.ring.at(inlet.cursor.bytes);
  alignas(8) std::array<char, key_bytes_max + 1> key;
  for (std::size_t at = 0; at < PublishRing::key_size(word); at += 8) {
    std::memcpy(&key[at], message + PublishRing::key_offset + at, 8);
    asm volatile("");  // Keys are short, and a call to memcpy would cost more than this loop.
  }
  return batch.publish(
      std::string_view(key.data(), PublishRing::key_size(word)),
      Bytes(message + PublishRing::payload_offset(word), PublishRing::payload_size(word)));
}

std::size_t Ingress::drain(Inlet& inlet, std::uint64_t word) noexcept {
  constexpr std::uint64_t turn_bytes = 16 << 10;
  const ring::PublishCursor start = inlet.cursor;
  Status status = Status::ok;
  sequencer_.expect_burst();
  sequencer_.select(&inlet.source);
  {
    Batch batch = stream_.batch();
    for (;;) {
      if ((word & PublishRing::ready) == 0 || PublishRing::payload_size(word) > payload_bytes_max) {
        malformed_.add();
        inlet.broken = true;
        status = Status::journal_failed;
      } else if (inlet.repeats != 0) {
        --inlet.repeats;
      } else {
        status = copy(batch, inlet, word);
      }
      if (status != Status::ok) break;
      inlet.cursor = {PublishRing::after(inlet.cursor.bytes, word), inlet.cursor.messages + 1};
      const bool burst_ended = (word & PublishRing::ends_burst) != 0;
      // The first burst goes out without a look at the next line, which is on the other core.
      if (inlet.cursor.bytes - start.bytes >= turn_bytes || (burst_ended && inlet.was_idle)) break;
      __builtin_prefetch(inlet.ring.at(inlet.cursor.bytes + 512));
      // order(publish): as in `poll`.
      word = inlet.ring.word_at(inlet.cursor.bytes).load(std::memory_order_acquire);
      if (burst_ended && (word & PublishRing::ready) == 0) break;
    }
  }
  sequencer_.select(nullptr);
  inlet.was_idle = false;

  ring::PublishHeader& header = inlet.ring.header();
  if (!synced_) [[likely]] {
    header.journalled.store(inlet.cursor);
  } else if (inlet.cursor.messages != start.messages) {
    inlet.due_next = {inlet.cursor, sequencer_.next_sequence()};
  }
  if (std::exchange(inlet.refusal, status) != Status::ok || status != Status::ok) [[unlikely]] {
    inlet.refusal_is_untold = true;
    inlet.tell_refusal();
  }
  header.publisher_park.fence_and_wake();
  return inlet.cursor.messages - start.messages;
}

void Ingress::park() noexcept {
  for (Inlet* inlet : active_) {
    inlet->ring.header().sequencer_park.park(base::ParkWord::on_descriptor);
    inlet->asked_to_wake = true;
  }
}

std::optional<std::chrono::milliseconds> Ingress::longest_sleep() const noexcept {
  // Nothing tells the sequencer that a full disk has room again.
  constexpr std::chrono::milliseconds retry_refused{50};
  std::optional<std::chrono::milliseconds> longest;
  if (changed_) return std::chrono::milliseconds(0);
  for (const Inlet* inlet : active_) {
    // One that has only just arrived was not asked to wake the sequencer.
    if (!inlet->asked_to_wake) return std::chrono::milliseconds(0);
    if (inlet->refusal != Status::ok && !inlet->broken) longest = retry_refused;
  }
  return longest;
}

void Ingress::unpark() noexcept {
  for (Inlet* inlet : active_) inlet->ring.header().sequencer_park.unpark();
}

}  // namespace fanwire::stream
