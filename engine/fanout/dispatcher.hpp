#pragma once

#include "fanout/key_table.hpp"
#include "fanout/lease.hpp"
#include "fanout/waker.hpp"
#include "journal/progress.hpp"
#include "journal/segment.hpp"

namespace fanwire::fanout {

/// Follows the journal and writes each keyed subscriber's ring, once per burst.
/// Every call but `prepare` needs the baton.
class Dispatcher {
 public:
  static constexpr std::uint32_t step_bytes = 256 << 10;

  /// `segment` holds `start`. How far it has come is kept in `progress`.
  Dispatcher(const journal::KeyDictionary& dictionary, const journal::Segment& segment,
             journal::Mark start, journal::SharedMark& progress, Waker& waker, Returns& returns,
             Arena& arena);

  /// Delivers the records up to `tail`.
  void advance(journal::Mark tail) noexcept;
  /// `tail`, or a nearer point if one burst that long would keep readers waiting for its end.
  [[nodiscard]] journal::Mark step_towards(journal::Mark tail) const noexcept;
  [[nodiscard]] journal::Mark position() const noexcept { return position_; }
  [[nodiscard]] bool has_live_rings() const noexcept { return live_count_ != 0; }
  /// False if no subscriber would notice a burst being delivered late.
  [[nodiscard]] bool has_audience() const noexcept {
    return adopted_count_ != 0 || waker_.has_followers();
  }

  /// From the housekeeper, before `connect`: takes the page faults that the slot would cause.
  void prepare(std::uint32_t slot) noexcept;
  /// The lease stays with its replay publisher until `adopt`.
  void connect(Identity identity, Lease& lease) noexcept;
  void disconnect(Identity identity) noexcept;

  /// Takes over a ring that has room and is filled up to `position()`. It is handed back before the
  /// burst that brings the next sequence to `alarm`. Unless `live`, it gets nothing until then.
  void adopt(Identity identity, bool live, Sequence alarm) noexcept;
  /// Gives every ring back to its replay publisher, at `position()`.
  void hand_all_back() noexcept { sound_alarms(journal::never); }

  [[nodiscard]] const SlotTable& slots() const noexcept { return slots_; }
  [[nodiscard]] KeyTable& keys() noexcept { return keys_; }
  [[nodiscard]] std::uint64_t rings_filled() const noexcept { return rings_filled_.value(); }

 private:
  /// All that the hot path needs of a slot.
  struct alignas(64) Target {
    ring::Entry* entry;  // Being filled. While the ring is not live, it is `discard_`.
    ring::Producer ring;
    ring::Outlet* outlet;
    Lease* lease;
    std::uint32_t last_offset;
    std::uint16_t bell_index;
    std::uint16_t staged;  // Between bursts, not zero only if the entry is open.
    bool packing;          // Its reader lags, so an entry stays open until it is full.
    bool dirty;
    bool live;
    bool adopted;
  };
  static_assert(sizeof(Target) == 64);

  /// One message for one identity.
  struct Pending {
    Identity* identities;
    std::uint32_t* offsets;
  };

  void route(std::uint32_t from, std::uint32_t to) noexcept;
  void route_lone(const journal::Record& record, std::uint32_t offset) noexcept;
  void route_gap(const journal::Record& record, std::uint32_t offset) noexcept;
  template <class Write>
  void for_each_live(std::uint32_t key, Write&& write) noexcept;
  void stage(std::uint32_t count) noexcept;
  [[nodiscard]] Sequence last_staged(const Target& target) const noexcept {
    return segment_sequence_ + segment_->record(target.last_offset).index;
  }
  void commit_staged(Target& target) noexcept;
  void deliver_staged(Target& target) noexcept;
  void close_entry(Target& target) noexcept;
  void flush() noexcept;
  void reserve_next(Target& target, journal::Mark after) noexcept;
  void announce(Target& target) noexcept;
  void hand_back(Target& target, journal::Mark resume) noexcept;
  void release(Target& target) noexcept;
  void sound_alarms(Sequence next_sequence) noexcept;
  void enter(const journal::Segment& segment) noexcept;

  journal::Mark position_;
  Sequence alarm_ = journal::never;  // No later than the earliest of alarms_.
  std::uint32_t live_count_ = 0;
  std::uint32_t adopted_count_ = 0;
  std::uint32_t dirty_count_ = 0;
  bool handed_back_ = false;
  bool entries_left_open_ = false;  // In this segment.
  const journal::Segment* segment_ = nullptr;
  Sequence segment_sequence_ = 0;

  journal::SharedMark& progress_;
  Waker& waker_;
  Returns& returns_;
  SlotTable slots_;
  KeyTable keys_;

  base::Mapping storage_;
  Target* targets_;
  Sequence* alarms_;
  Pending pending_;
  std::uint32_t* dirty_;
  ring::Entry discard_{};
  Counter rings_filled_;
  std::size_t slots_prepared_ = 0;
};

// Inline: a disconnect is rare, so its code is cold, and fetching that is most of what it costs.
inline void Dispatcher::disconnect(Identity identity) noexcept {
  Target& target = targets_[slot_of(identity)];
  // A client that did not choose this must know how far its ring was served, matched or not.
  // Nothing is announced, as the outlet may be gone before the next burst.
  if (target.staged != 0) {
    target.ring.commit(ring::Kind::pointers, target.staged, segment_->number(),
                       last_staged(target));
  }
  if (target.live && target.ring.has_room()) {
    target.ring.commit_event(ring::Kind::caught_up, position_.place, position_.sequence);
  }
  release(target);
  slots_.disconnect(identity);
}

inline void Dispatcher::release(Target& target) noexcept {
  if (target.live) {
    --live_count_;
    target.ring.set_live(false);
  }
  adopted_count_ -= target.adopted ? 1 : 0;
  target.live = target.adopted = target.packing = false;
  target.staged = 0;
  target.entry = &discard_;
}

}  // namespace fanwire::fanout
