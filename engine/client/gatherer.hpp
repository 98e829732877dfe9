#pragma once

#include "client/dozers.hpp"
#include "client/followers.hpp"
#include "client/overlap.hpp"
#include "ring/outlet.hpp"

namespace fanwire::client {

/// A session's hot path: finds the rings that have entries, and harvests them.
class Gatherer {
 public:
  explicit Gatherer(Session& session) : session_(session), followers_(session) {}

  /// Every reader must be stopped. Without an engine there is no `page`.
  void reset(std::shared_ptr<View> view, const ring::PollerPage* page);
  [[nodiscard]] const std::shared_ptr<View>& view() const noexcept { return view_; }

  /// Starts reading a new ring. Handlers may call it, but not `stop` or `follow`.
  void start(Reader& reader);
  /// Leaves in the reader's bounds the point that it has read through, matched or not.
  void stop(Reader& reader);
  /// Moves a reader that was given an open span from its ring to that span.
  void follow(Reader& reader, Harvest& harvest);
  /// Looks at it no more, but keeps its ring or its open span.
  void shelve(Reader& reader);
  void unshelve(Reader& reader, Harvest& harvest);
  void enqueue(Reader& reader, std::uint32_t written) noexcept;
  /// Has `release` count the reader's place as passed, and free its entries.
  void note_drained(Reader& reader) noexcept {
    if (!std::exchange(reader.drained, true)) drained_.push_back(&reader);
  }
  [[nodiscard]] bool has_queued() const noexcept { return !queue_.empty(); }

  /// For a cursor: counts as passed what a live ring with nothing in it did not want.
  void pass_quiet(Reader& reader) const noexcept;

  void gather(Harvest& harvest);
  /// After the handlers.
  void release(const base::Fd& idle) noexcept;

 private:
  /// Up to this many rings are looked at directly. With more, or with much overlap, the poller
  /// listens to the doorbell, which costs each message a second cache line but spares each poll a
  /// look at every ring.
  static constexpr std::size_t watched_max = 64;

  struct Watch {
    const ring::Entry* entry;
    std::uint32_t quiet_head;  // While the entry's head is this, there is nothing new.
    Reader* reader;
  };

  void watch_rings(Harvest& harvest);
  /// False if the ring had nothing new.
  bool gather_watched(Watch& watch, bool one_entry, Harvest& harvest);
  void enqueue_all() noexcept;
  void pass_unwanted(Reader& reader);
  void watch_ring(Reader& reader, std::uint32_t quiet_head);
  void forget_ring(Reader& reader);
  void consume(Reader& reader, ring::Entry::Head head) noexcept;
  void listen(ring::DoorbellListener& bell) noexcept;
  void gather_queued(Harvest& harvest);
  /// Takes of so many entries what the reader's ration allows, and says how many may be left.
  std::uint32_t take_ration(Reader& reader, std::uint32_t entries, Harvest& harvest);
  /// False once the ring has nothing more for now.
  template <bool Gated = false>
  bool take_entry(Reader& reader, Harvest& harvest);
  /// False if it has not taken them all.
  template <bool Gated>
  bool take_records(Reader& reader, ring::Entry::Head head, const ring::Entry& entry,
                    Harvest& harvest);
  void gather_gated(Harvest& harvest);
  void put_idle_aside(Gate::Moment now);
  /// Whether the reader's gate lets it look at the entry.
  bool may_take(Reader& reader, ring::Entry::Head head);
  void await_start(Reader& reader);
  bool take_event(Reader& reader, ring::Entry::Head head, const ring::Entry& entry,
                  Harvest& harvest);
  [[nodiscard]] const journal::Segment* find_segment(journal::SegmentNumber number,
                                                     Harvest& harvest);

  Session& session_;
  std::shared_ptr<View> view_;
  detail::KeyNames names_;
  Followers followers_;
  std::vector<Watch> rings_;
  std::vector<Reader*> gated_;  // Looked at in each poll, whether they have a ring or follow.
  Dozers dozers_;
  std::vector<Reader*> by_index_;
  Overlap overlap_;
  bool was_listening_ = false;
  bool rings_busy_ = false;
  const ring::PollerPage* page_ = nullptr;
  ring::DoorbellListener from_sequencer_;
  ring::DoorbellListener from_replay_;
  std::vector<Reader*> queue_;
  std::vector<Reader*> drained_;
  std::array<std::shared_ptr<journal::Segment>, 4> segments_;  // By number, modulo their count.
};

}  // namespace fanwire::client
