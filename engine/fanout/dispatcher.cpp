#include "fanout/dispatcher.hpp"

#include "fanout/prefault.hpp"

namespace fanwire::fanout {
namespace {

using journal::Mark;
using journal::Record;

/// Deliveries are listed until there are this many, and then staged.
constexpr std::size_t pending_batch = 512;
/// The last key's table may hold a stale identity for each live one, and more.
constexpr std::size_t pending_for(std::size_t slots) { return pending_batch + 4 * slots; }
constexpr std::size_t pending_max = pending_for(subscribers_max);

}  // namespace

Dispatcher::Dispatcher(const journal::KeyDictionary& dictionary, const journal::Segment& segment,
                       Mark start, journal::SharedMark& progress, Waker& waker, Returns& returns,
                       Arena& arena)
    : position_(start),
      progress_(progress),
      waker_(waker),
      returns_(returns),
      keys_(dictionary, slots_, arena),
      storage_(base::Mapping::anonymous(
          subscribers_max * (sizeof(Target) + sizeof(Sequence) + 2 * sizeof(std::uint32_t)) +
          pending_max * (sizeof(Identity) + sizeof(std::uint32_t)))),
      targets_(storage_.as<Target>()),
      alarms_(reinterpret_cast<Sequence*>(targets_ + subscribers_max)),
      pending_{reinterpret_cast<Identity*>(alarms_ + subscribers_max), nullptr} {
  pending_.offsets = reinterpret_cast<std::uint32_t*>(pending_.identities + pending_max);
  dirty_ = pending_.offsets + pending_max;
  enter(segment);
  progress_.store(start);
}

void Dispatcher::prepare(std::uint32_t slot) noexcept {
  constexpr std::size_t step = 256;
  if (slot < slots_prepared_) return;
  const std::size_t first = std::exchange(slots_prepared_, (slot / step + 1) * step);
  prefault(slots_.identities(), first, slots_prepared_);
  prefault(targets_, first, slots_prepared_);
  prefault(alarms_, first, slots_prepared_);
  prefault(dirty_, first, slots_prepared_ + 1);
  prefault(pending_.identities, first, pending_for(slots_prepared_));
  prefault(pending_.offsets, first, pending_for(slots_prepared_));
}

void Dispatcher::connect(Identity identity, Lease& lease) noexcept {
  slots_.connect(identity);
  const std::uint32_t slot = slot_of(identity);
  targets_[slot] = {.entry = &discard_,
                    .ring = {},
                    .outlet = lease.outlet,
                    .lease = &lease,
                    .last_offset = 0,
                    .bell_index = lease.bell_index,
                    .staged = 0,
                    .packing = false,
                    .dirty = false,
                    .live = false,
                    .adopted = false};
}

void Dispatcher::adopt(Identity identity, bool live, Sequence alarm) noexcept {
  Target& target = targets_[slot_of(identity)];
  target.ring = target.lease->ring;
  target.adopted = true;
  ++adopted_count_;
  target.live = live;
  if (live) {
    ++live_count_;
    target.entry = &target.ring.next();
    target.ring.set_live(true);
  }
  alarms_[slot_of(identity)] = alarm;
  alarm_ = std::min(alarm_, alarm);
}

void Dispatcher::hand_back(Target& target, Mark resume) noexcept {
  release(target);
  target.lease->ring = target.ring;
  target.lease->resume = resume;
  // order(lease): the ring is the replay publisher's from here on.
  target.lease->returned.store(true, std::memory_order_release);
  returns_.slots.insert(static_cast<std::uint32_t>(&target - targets_));
  handed_back_ = true;
}

void Dispatcher::sound_alarms(Sequence next_sequence) noexcept {
  alarm_ = journal::never;
  for (std::uint32_t slot = 0; slot < slots_.extent(); ++slot) {
    if (!targets_[slot].adopted) continue;
    if (alarms_[slot] <= next_sequence) {
      close_entry(targets_[slot]);
      if (targets_[slot].adopted) hand_back(targets_[slot], position_);
    } else {
      alarm_ = std::min(alarm_, alarms_[slot]);
    }
  }
}

void Dispatcher::enter(const journal::Segment& segment) noexcept {
  segment_ = &segment;
  segment_sequence_ = segment.first_sequence();
}

Mark Dispatcher::step_towards(Mark tail) const noexcept {
  if (live_count_ == 0 || tail.place - position_.place <= step_bytes) return tail;
  std::uint32_t offset = journal::offset_of(position_.place);
  for (const std::uint32_t end = offset + step_bytes; offset < end;) {
    const Record& record = segment_->record(offset);
    if (record.kind() == journal::RecordKind::end) {
      return {journal::place_at(segment_->number() + 1, journal::first_record_offset),
              segment_sequence_ + record.index};
    }
    offset += record.stride();
  }
  const journal::Place place = journal::place_at(segment_->number(), offset);
  return place == tail.place ? tail : Mark{place, segment_->sequence_at(offset)};
}

void Dispatcher::advance(Mark tail) noexcept {
  if (tail.place == position_.place) return;
  keys_.admit_new_keys();
  if (tail.sequence >= alarm_) [[unlikely]] {
    sound_alarms(tail.sequence);
  }
  std::uint32_t from = journal::offset_of(position_.place);
  while (segment_->number() != journal::segment_of(tail.place)) [[unlikely]] {
    if (live_count_ != 0) route(from, segment_->size());
    // An entry's pointers are all into one segment.
    if (std::exchange(entries_left_open_, false)) {
      for (Target& target : std::span(targets_, slots_.extent())) close_entry(target);
    }
    enter(*segment_->next);
    from = journal::first_record_offset;
  }
  if (live_count_ != 0) route(from, journal::offset_of(tail.place));
  position_ = tail;
  progress_.store(tail);

  waker_.end_burst();
  if (handed_back_) [[unlikely]] {
    handed_back_ = false;
    base::signal_eventfd(returns_.event);
  }
}

// Deliveries are listed first and staged afterwards, each in a loop that hardly branches. One loop
// over each message's subscribers would mispredict its length on nearly every message.
void Dispatcher::route(std::uint32_t from, std::uint32_t to) noexcept {
  if (from == to) return;
  const std::byte* const base = segment_->data();
  const Record& first = Record::at(base + from);
  if (to - from <= sizeof(ring::Entry) && from + first.stride() == to &&
      Record::is_message(first.head)) {
    route_lone(first, from);
    keys_.keep_warm();
    return;
  }

  const IdentityList* const lists = keys_.lists();
  const Pending pending = pending_;
  std::uint32_t count = 0;
  for (std::uint32_t offset = from; offset < to;) {
    const Record& record = Record::at(base + offset);
    const std::uint32_t head = record.head;  // Once: any store below might have changed it.
    if (!Record::is_message(head)) [[unlikely]] {
      if (record.kind() == journal::RecordKind::end) break;
      if (record.kind() == journal::RecordKind::gap) {
        stage(std::exchange(count, 0));
        flush();
        route_gap(record, offset);
      }
      offset += record.stride();
      continue;
    }
    const IdentityList& list = lists[record.key];
    const Identity* const identities = list.begin();
    const std::uint32_t size = list.size();
    std::size_t listed = 0;
    do {
      std::memcpy(pending.identities + count + listed, identities + listed,
                  IdentityList::block * sizeof(Identity));
      std::fill_n(pending.offsets + count + listed, IdentityList::block, offset);
      listed += IdentityList::block;
    } while (listed < size);
    count += size;
    offset += static_cast<std::uint32_t>(Record::message_stride(head));
    if (count >= pending_batch) [[unlikely]] {
      stage(std::exchange(count, 0));
    }
  }
  stage(count);
  flush();
  keys_.keep_warm();
}

void Dispatcher::stage(std::uint32_t count) noexcept {
  const Identity* const holders = slots_.identities();
  const Pending pending = pending_;
  Target* const targets = targets_;
  std::uint32_t* const dirty = dirty_;
  std::uint32_t dirty_count = dirty_count_;
  std::uint32_t swept_for = 0;
  for (std::uint32_t i = 0; i < count; ++i) {
    const Identity identity = pending.identities[i];
    const std::uint32_t offset = pending.offsets[i];
    const std::uint32_t slot = slot_of(identity);
    if (holders[slot] != identity) [[unlikely]] {
      if (std::exchange(swept_for, offset) != offset)
        keys_.drop_stale(segment_->record(offset).key);
      continue;
    }
    Target& target = targets[slot];
    const std::uint32_t staged = target.staged;
    target.entry->offsets[staged] = offset;
    target.staged = static_cast<std::uint16_t>(staged + 1);
    dirty[dirty_count] = slot;
    dirty_count += target.dirty ? 0 : 1;
    target.dirty = true;
    target.last_offset = offset;
    if (staged + 1 == ring::Entry::pointers_max) [[unlikely]] {
      commit_staged(target);
    }
  }
  dirty_count_ = dirty_count;
}

inline void Dispatcher::commit_staged(Target& target) noexcept {
  const std::uint32_t count = std::exchange(target.staged, std::uint16_t{0});
  if (!target.live) return;
  const Sequence sequence = last_staged(target);
  target.ring.commit(ring::Kind::pointers, count, segment_->number(), sequence);
  reserve_next(target, {journal::place_at(segment_->number(), target.last_offset), sequence + 1});
}

inline void Dispatcher::deliver_staged(Target& target) noexcept {
  if (target.packing && target.staged != 0) {
    target.ring.offer(target.staged, segment_->number(), last_staged(target));
    entries_left_open_ = true;
  } else if (target.staged != 0) {
    commit_staged(target);
  }
  if (target.live) announce(target);
}

void Dispatcher::close_entry(Target& target) noexcept {
  if (target.staged == 0) return;
  commit_staged(target);
  if (target.live) announce(target);
}

void Dispatcher::flush() noexcept {
  for (const std::uint32_t slot : std::span(dirty_, std::exchange(dirty_count_, 0))) {
    targets_[slot].dirty = false;
    deliver_staged(targets_[slot]);
  }
}

inline void Dispatcher::reserve_next(Target& target, Mark after) noexcept {
  // Packed entries cost a lagging reader less, so it catches up; and its ring holds far more.
  constexpr std::uint32_t look_every = 32;
  constexpr std::uint32_t lagging_entries = 16;
  if (target.ring.written() % look_every == 0) [[unlikely]] {
    target.packing = target.ring.free_entries().value_or(0) < ring::capacity - lagging_entries;
  }
  if (target.ring.has_room()) [[likely]] {
    target.entry = &target.ring.next();
    detail::prefetch_for_write(target.entry);
    return;
  }
  announce(target);
  rings_filled_.add();
  hand_back(target, after);
}

inline void Dispatcher::announce(Target& target) noexcept {
  target.outlet->sequencer_bell.ring(target.bell_index,
                                     target.ring.written() + (target.staged != 0 ? 1 : 0));
  waker_.touch(*target.outlet);
}

template <class Write>
void Dispatcher::for_each_live(std::uint32_t key, Write&& write) noexcept {
  bool stale = false;
  for (const Identity identity : keys_.lists()[key]) {
    if (!slots_.holds(identity)) [[unlikely]] {
      stale = true;
      continue;
    }
    Target& target = targets_[slot_of(identity)];
    if (target.live) write(target);
  }
  if (stale) keys_.drop_stale(key);
}

void Dispatcher::route_lone(const Record& record, std::uint32_t offset) noexcept {
  const Sequence sequence = segment_sequence_ + record.index;
  const auto length = static_cast<std::uint32_t>(record.length());
  const Mark after{journal::place_at(segment_->number(), offset), sequence + 1};
  for_each_live(record.key, [&](Target& target) {
    if (target.packing) [[unlikely]] {
      target.entry->offsets[target.staged++] = target.last_offset = offset;
      if (target.staged == ring::Entry::pointers_max) commit_staged(target);
      deliver_staged(target);
      return;
    }
    // This runs ahead of the stores, which ask for the line only once the checksum is done.
    detail::prefetch_for_write(target.entry);
    // Word by word, as they were stored, so that each load is forwarded from its store.
    const std::byte* const source = segment_->data() + offset + offsetof(Record, time);
    std::byte* const copy = target.entry->time_and_payload.data();
    for (std::size_t at = 0; at < sizeof(TimeNs) + length; at += 8) {
      std::memcpy(copy + at, source + at, 8);
      asm volatile("");
    }
    target.ring.commit(ring::Kind::message, length, record.key, sequence);
    reserve_next(target, after);
    if (target.live) announce(target);
  });
}

void Dispatcher::route_gap(const Record& record, std::uint32_t offset) noexcept {
  const Gap gap = journal::gap_of(record);
  const Mark after{journal::place_at(segment_->number(), offset + record.stride()),
                   segment_sequence_ + record.index};
  for_each_live(static_cast<std::uint32_t>(KeyId::keyless), [&](Target& target) {
    close_entry(target);
    if (!target.live) return;
    target.ring.commit_event(ring::Kind::gap, after.place, after.sequence, gap);
    reserve_next(target, after);
    if (target.live) announce(target);
  });
}

}  // namespace fanwire::fanout
