#include "client/gatherer.hpp"

#include "client/session.hpp"

namespace fanwire::client {

using journal::place_at;
using Mode = Reader::Mode;

/// No entry has this head.
constexpr std::uint32_t look_again = ~0U;
/// A producer refills a ring once a quarter is free, so one that overflows never has fewer.
constexpr std::uint32_t lagging_entries = ring::capacity - ring::notify_every - 8;

void Gatherer::reset(std::shared_ptr<View> view, const ring::PollerPage* page) {
  segments_ = {};
  view_ = std::move(view);
  names_ = view_->names();
  followers_.reset(*view_);
  page_ = page;
  was_listening_ = false;
  if (page == nullptr) return;
  from_sequencer_ = ring::DoorbellListener(page->from_sequencer);
  from_replay_ = ring::DoorbellListener(page->from_replay);
  dozers_.listen_to(*page);
}

void Gatherer::start(Reader& reader) {
  reader.ring = ring::Consumer({reader.memory, reader.index});
  reader.announced = 0;
  reader.mode = Mode::ring;
  if (reader.index >= by_index_.size()) {
    by_index_.resize(2 * (std::size_t{reader.index} + 1));
    queue_.reserve(2 * by_index_.size());  // One with a ration may go to the back.
    drained_.reserve(by_index_.size());
    gated_.reserve(by_index_.size());
    dozers_.make_room(by_index_.size());
  }
  reader.ignores_ring = reader.seeking();
  reader.gated = reader.gate->needed();
  if (reader.gated) return gated_.push_back(&reader);
  watch_ring(reader, 0);
}

void Gatherer::watch_ring(Reader& reader, std::uint32_t quiet_head) {
  by_index_[reader.index] = &reader;
  reader.rank = static_cast<std::uint32_t>(rings_.size());
  rings_.push_back({&reader.ring.entry(), quiet_head, &reader});
}

void Gatherer::shelve(Reader& reader) {
  if (reader.mode == Mode::stopped || std::exchange(reader.shelved, true)) return;
  if (reader.gated && dozers_.remove(reader.index) == nullptr) std::erase(gated_, &reader);
  if (reader.mode == Mode::following) return followers_.leave(reader);
  forget_ring(reader);
}

void Gatherer::unshelve(Reader& reader, Harvest& harvest) {
  reader.shelved = false;
  if (reader.gated) gated_.push_back(&reader);
  if (reader.mode == Mode::following) return followers_.join(reader, harvest);
  if (reader.gated) return;
  watch_ring(reader, look_again);
  if (was_listening_) enqueue(reader, reader.ring.read() + ring::capacity);
}

void Gatherer::stop(Reader& reader) {
  shelve(reader);
  reader.shelved = false;
  const Mode mode = std::exchange(reader.mode, Mode::stopped);
  if (mode == Mode::stopped || mode == Mode::following) return;
  if (page_ != nullptr && !reader.ended && !reader.ignores_ring) pass_unwanted(reader);
}

// A quiet key would otherwise go on from its last message, which retention may long have removed.
void Gatherer::pass_unwanted(Reader& reader) {
  journal::Mark& from = reader.bounds.from;
  const auto reach = [&](journal::Mark mark) { from = journal::later_of(from, mark); };
  // In this order: a ring that was live after that point holds all that it wants before it.
  const journal::Mark fanned_out = view_->fanned_out(*page_);
  const bool live = reader.ring.live();
  for (;;) {
    const ring::Entry& entry = reader.ring.entry();
    const ring::Entry::Head head = entry.load_head();
    if (!reader.ring.is_news(head)) return live ? reach(fanned_out) : void();
    if (head.kind() == ring::Kind::message) return reach({0, entry.sequence});
    if (head.kind() == ring::Kind::caught_up) {
      reach({entry.event.place, entry.sequence});
    } else if (head.kind() != ring::Kind::pointers) {
      return;
    } else if (head.count() != reader.ring.taken()) {
      const auto segment = view_->segments().find(entry.key_or_segment);
      const std::uint32_t offset = entry.offsets[reader.ring.taken()];
      if (!segment) return;
      return reach({place_at(segment->number(), offset), segment->sequence_at(offset)});
    }
    reader.ring.advance(head);
  }
}

void Gatherer::pass_quiet(Reader& reader) const noexcept {
  if (page_ == nullptr || reader.mode != Mode::ring || reader.drained || reader.ignores_ring)
    return;
  // In this order, as above.
  const journal::Mark fanned_out = view_->fanned_out(*page_);
  if (!reader.ring.live() || reader.ring.has_news()) return;
  // The end at a time is known only to the gate.
  if (reader.gated && !reader.gate->vouches_for(fanned_out.place)) return;
  reader.passed = journal::later_of(reader.passed, fanned_out);
}

void Gatherer::forget_ring(Reader& reader) {
  if (reader.gated) return;
  rings_[reader.rank] = rings_.back();
  rings_.back().reader->rank = reader.rank;
  rings_.pop_back();
  by_index_[reader.index] = nullptr;
  if (std::exchange(reader.queued, false)) std::erase(queue_, &reader);
}

void Gatherer::follow(Reader& reader, Harvest& harvest) {
  forget_ring(reader);
  reader.mode = Mode::following;
  followers_.join(reader, harvest);
}

void Gatherer::enqueue(Reader& reader, std::uint32_t written) noexcept {
  // The two bells may be heard out of turn, and one may be for a ring that had this index before.
  const auto ahead = static_cast<std::uint16_t>(written - reader.ring.read());
  if (ahead > ring::capacity) return;
  if (ahead > reader.announced) reader.announced = ahead;
  if (std::exchange(reader.queued, true)) return;
  reader.ring.prefetch(reader.ring.read());
  queue_.push_back(&reader);
}

inline void Gatherer::listen(ring::DoorbellListener& bell) noexcept {
  const bool heard_all = bell.listen([&](std::uint16_t index, std::uint16_t written) {
    Reader* const reader = index < by_index_.size() ? by_index_[index] : nullptr;
    if (reader != nullptr) enqueue(*reader, written);
  });
  if (!heard_all) [[unlikely]] {
    enqueue_all();
  }
}

void Gatherer::enqueue_all() noexcept {
  for (Watch& watch : rings_) enqueue(*watch.reader, watch.reader->ring.read() + ring::capacity);
}

inline const journal::Segment* Gatherer::find_segment(journal::SegmentNumber number,
                                                      Harvest& harvest) {
  auto& cached = segments_[number % segments_.size()];
  if (!cached || cached->number() != number) [[unlikely]] {
    harvest.hold(std::exchange(cached, view_->segments().find(number)));
    for (auto& other : segments_) {
      if (other && other->number() < view_->progress().oldest_segment && other != cached) {
        harvest.hold(std::move(other));
      }
    }
  }
  return cached.get();
}

template <bool Gated>
[[gnu::always_inline]] inline bool Gatherer::take_entry(Reader& reader, Harvest& harvest) {
  static constexpr std::uint32_t at_start = 0;
  const ring::Entry& entry = reader.ring.entry();
  const ring::Entry::Head head = entry.load_head();
  if (!reader.ring.is_news(head)) return false;
  if (Gated && !may_take(reader, head)) return false;
  if (head.kind() == ring::Kind::message) {
    const auto* const base = reinterpret_cast<const std::byte*>(&entry);
    const detail::Delivery run{base,   &at_start, &reader.tag, entry.sequence >> 32 << 32,
                               names_, nullptr,   1,           1};
    if (Gated && reader.admit(run, harvest) == 0) return false;
    harvest.add(run);
    reader.bounds.from.sequence = entry.sequence + 1;
  } else if (head.kind() != ring::Kind::pointers && head.kind() != ring::Kind::span) {
    return take_event(reader, head, entry, harvest);
  } else if (head.count() == reader.ring.taken()) [[unlikely]] {
    session_.look_again_soon();  // Closed with nothing new, which must not count as an empty poll.
  } else if (!take_records<Gated>(reader, head, entry, harvest)) [[unlikely]] {
    return false;
  }
  consume(reader, head);
  return !head.is_open();
}

template <bool Gated>
[[gnu::always_inline]] inline bool Gatherer::take_records(Reader& reader, ring::Entry::Head head,
                                                          const ring::Entry& entry,
                                                          Harvest& harvest) {
  // Relaxed: the head's acquire covers it.
  const journal::SegmentNumber number = __atomic_load_n(&entry.key_or_segment, __ATOMIC_RELAXED);
  const journal::Segment* const segment = find_segment(number, harvest);
  if (segment == nullptr) [[unlikely]] {
    session_.miss_segment(reader, number, harvest);
    return false;
  }
  const std::byte* const base = segment->data();
  const std::uint32_t* offsets = entry.offsets.data() + reader.ring.taken();
  std::uint32_t count = head.count() - reader.ring.taken();
  if (head.kind() == ring::Kind::span) {
    const Harvest::Run run =
        entry.span.stride != 0
            ? harvest.count_off(entry.span.begin, entry.span.stride, head.count())
            : harvest.walk(base, entry.span.begin, entry.span.end, head.count(), true);
    offsets = run.offsets + reader.ring.taken();
    count = run.count - reader.ring.taken();
  } else {
    // The first and the last need no loop to mispredict, and most entries hold one or two.
    __builtin_prefetch(base + offsets[0]);
    __builtin_prefetch(base + offsets[count - 1]);
    for (std::uint32_t i = 2; i < count; ++i) __builtin_prefetch(base + offsets[i - 1]);
  }
  const std::uint32_t offered = count;
  if constexpr (Gated) {
    count = reader.admit(
        {base, offsets, nullptr, segment->first_sequence(), names_, nullptr, count, 1}, harvest);
  }
  if (Gated && count == 0) {
    if (head.kind() == ring::Kind::span) harvest.unwalk(reader.ring.taken() + offered);
    return false;
  }
  harvest.add({base, offsets, &reader.tag, segment->first_sequence(), names_, nullptr, count, 1});
  // An open entry's own sequence may already be that of a later pointer.
  const std::uint32_t last = offsets[count - 1];
  const Sequence sequence = head.is_open() || Gated ? segment->sequence_at(last) : entry.sequence;
  reader.bounds.from = {place_at(number, last), sequence + 1};
  if (count == offered) return true;
  reader.ring.take_part(count);
  note_drained(reader);
  return false;
}

inline void Gatherer::consume(Reader& reader, ring::Entry::Head head) noexcept {
  reader.ring.advance(head);
  note_drained(reader);
}

bool Gatherer::take_event(Reader& reader, ring::Entry::Head head, const ring::Entry& entry,
                          Harvest& harvest) {
  const ring::Kind kind = head.kind();
  const journal::Segment* segment = nullptr;
  if (kind == ring::Kind::gap && entry.event.cause == ring::at_record) {
    const journal::SegmentNumber number = journal::segment_of(entry.event.first);
    if (segment = find_segment(number, harvest); segment == nullptr) {
      session_.miss_segment(reader, number, harvest);
      return false;
    }
  }
  consume(reader, head);
  reader.bounds.from = journal::later_of(reader.bounds.from, {entry.event.place, entry.sequence});
  switch (kind) {
    case ring::Kind::gap:
      if (segment != nullptr) {
        reader.tell_record(harvest, segment->record(journal::offset_of(entry.event.first)));
      } else {
        reader.tell_gap(harvest, {entry.event.cause, entry.event.first, entry.event.count});
      }
      return true;
    case ring::Kind::follow:
      reader.mode = Mode::joining;
      session_.touch(reader);
      session_.reached_tail(reader, harvest);
      return false;
    case ring::Kind::caught_up:
      // Live messages must meet no page fault, whereas a short replay needs only a page or two.
      if (page_ != nullptr) reader.memory.populate(base::Access::read, 0, ring::memory_bytes);
      session_.reached_tail(reader, harvest);
      return true;
    case ring::Kind::end:
      if (reader.bounds.until.place != 0) reader.tell_of_tear(harvest, *view_);
      reader.tell(harvest, Event::Kind::end);
      session_.end(reader);
      return false;
    default:
      session_.fail(reader, Error("the engine could not read the journal; its log has the cause"),
                    harvest);
      return false;
  }
}

std::uint32_t Gatherer::take_ration(Reader& reader, std::uint32_t entries, Harvest& harvest) {
  for (std::uint32_t taken = 0; entries != 0 && taken < reader.ration && harvest.has_room();
       taken += harvest.last_count()) {
    entries = take_entry(reader, harvest) ? entries - 1 : 0;
  }
  return entries;
}

// Each ring is read as far as announced. With equal turns, busy rings would fall behind quiet ones
// until they overflowed. One that a whole harvest cannot empty goes to the back.
void Gatherer::gather_queued(Harvest& harvest) {
  constexpr std::uint32_t read_ahead = 4;
  std::size_t served = 0;
  for (const std::size_t queued = queue_.size(); served < queued; ++served) {
    Reader& reader = *queue_[served];
    if (reader.ration != 0) [[unlikely]] {
      if (!harvest.has_room()) break;
      reader.announced = take_ration(reader, reader.announced, harvest);
      reader.queued = reader.announced != 0;
      if (reader.queued) queue_.push_back(&reader);
      continue;
    }
    // No further: a look at the next entry would take its line from the producer.
    std::uint32_t left = reader.announced;
    while (left != 0 && harvest.has_room()) {
      if (left > read_ahead) reader.ring.prefetch(reader.ring.read() + read_ahead);
      left = take_entry(reader, harvest) ? left - 1 : 0;
    }
    reader.announced = left;
    if (left != 0) break;
    reader.queued = false;
  }
  if (served == 0) std::rotate(queue_.begin(), queue_.begin() + 1, queue_.end());
  queue_.erase(queue_.begin(), queue_.begin() + static_cast<std::ptrdiff_t>(served));
}

inline bool Gatherer::gather_watched(Watch& watch, bool one_entry, Harvest& harvest) {
  Reader& reader = *watch.reader;
  const ring::Entry::Head head = reader.ring.entry().load_head();
  const bool news = reader.ring.is_news(head);
  bool more = news && harvest.has_room() && take_entry(reader, harvest) && !one_entry;
  if (more && reader.ration != 0) [[unlikely]] {
    take_ration(reader, ring::capacity, harvest);
    more = false;
  }
  while (more && !harvest.half_full()) more = take_entry(reader, harvest);
  watch.entry = &reader.ring.entry();
  watch.quiet_head = news ? look_again : head.bits;
  return news;
}

void Gatherer::watch_rings(Harvest& harvest) {
  if (std::exchange(was_listening_, false)) [[unlikely]] {
    for (Watch& watch : rings_) watch.quiet_head = look_again;
    for (Reader* reader : queue_) reader->queued = false;
    queue_.clear();
  }
  // After an empty look, the first entry found goes out at once, with no look at any other line.
  const bool was_quiet = !std::exchange(rings_busy_, false);
#pragma GCC unroll 4
  for (Watch& watch : rings_) {
    if (watch.entry->load_head().bits == watch.quiet_head) [[likely]] {
      continue;
    }
    if (!gather_watched(watch, was_quiet, harvest)) continue;
    rings_busy_ = true;
    if (was_quiet) return;
  }
  // Those at the front may have had most of the harvest, so the next one starts elsewhere.
  if (harvest.half_full()) [[unlikely]] {
    std::rotate(rings_.begin(), rings_.begin() + 1, rings_.end());
    for (std::uint32_t rank = 0; rank < rings_.size(); ++rank) rings_[rank].reader->rank = rank;
  }
}

bool Gatherer::may_take(Reader& reader, ring::Entry::Head head) {
  const ring::Entry& entry = reader.ring.entry();
  const ring::Kind kind = head.kind();
  if (kind == ring::Kind::gap && !reader.gate->vouches_for(entry.event.place)) {
    reader.gate->ask_for_review();
    return false;
  }
  const Sequence next = reader.bounds.from.sequence;
  if (kind > ring::Kind::span || !reader.gate->minds_lag_at(next)) return true;
  const bool behind = kind == ring::Kind::span ? reader.is_far_behind(*view_, next)
                                               : reader.ring.has_waiting(lagging_entries);
  if (behind) reader.fall_behind();
  return !behind;
}

void Gatherer::await_start(Reader& reader) {
  while (reader.ring.has_news()) reader.ring.advance(reader.ring.entry().load_head());
  reader.ring.publish_position(reader.bounds.from.sequence);
  reader.ring.release(session_.idle_event());
  if (view_->progress().tail.load().place != reader.gate->reviewed_until())
    reader.gate->ask_for_review();
}

// A few entries each, so that a slow handler comes back soon to the test of its lag.
void Gatherer::gather_gated(Harvest& harvest) {
  constexpr int entries_max = 4;
  constexpr std::size_t awake_max = 16;  // Looking at so few costs less than the doorbell.
  // Before the followers look, so that a gate which they find shut is still due later than this.
  const Gate::Moment now = base::SteadyClock::now();
  followers_.gather(harvest);
  if (!dozers_.empty()) dozers_.rouse(now, gated_);
  for (Reader* reader : gated_) {
    const Gate& gate = *reader->gate;
    if (reader->ignores_ring) {
      await_start(*reader);
    } else if (reader->mode == Mode::ring && !gate.shut(now)) {
      for (int i = 0;
           i < entries_max && !harvest.half_full() && take_entry<true>(*reader, harvest);)
        ++i;
      if (reader->drained) session_.refill(*reader);
    }
    if (gate.wants_review(now)) session_.touch(*reader);
    session_.look_again_by(gate.due(now));
  }
  if (gated_.size() > awake_max && page_ != nullptr) put_idle_aside(now);
  session_.look_again_by(dozers_.due());
  if (harvest.half_full() && !gated_.empty())
    std::rotate(gated_.begin(), gated_.begin() + 1, gated_.end());
}

void Gatherer::put_idle_aside(Gate::Moment now) {
  std::erase_if(gated_, [&](Reader* reader) {
    const bool idle = reader->mode == Mode::ring && !reader->ignores_ring && !reader->touched &&
                      !reader->drained && !reader->gate->shut(now) && !reader->ring.has_news();
    if (idle) dozers_.add(*reader, now);
    return idle;
  });
}

void Gatherer::gather(Harvest& harvest) {
  if (gated_.empty() && dozers_.empty()) [[likely]] {
    followers_.gather(harvest);
  } else {
    gather_gated(harvest);
  }
  if (page_ != nullptr && (rings_.size() > watched_max || overlap_.is_wide(was_listening_))) {
    if (!std::exchange(was_listening_, true)) [[unlikely]] {
      from_sequencer_.skip();
      from_replay_.skip();
      enqueue_all();
    }
    listen(from_sequencer_);
    listen(from_replay_);
  } else if (page_ != nullptr && !rings_.empty()) {
    watch_rings(harvest);
  }
  if (!queue_.empty()) gather_queued(harvest);
}

void Gatherer::release(const base::Fd& idle) noexcept {
  for (Reader* reader : drained_) {
    reader->drained = false;
    overlap_.note(reader->bounds.from.sequence);
    reader->passed = reader->bounds.from;
    reader->ring.publish_position(reader->bounds.from.sequence);
    reader->ring.release(idle);
  }
  drained_.clear();
  followers_.release();
}

}  // namespace fanwire::client
