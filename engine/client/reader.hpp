#pragma once

#include "client/cursor.hpp"
#include "client/gate.hpp"
#include "client/harvest.hpp"
#include "client/numbering.hpp"
#include "client/points.hpp"
#include "client/subscribed.hpp"
#include "replay/publisher.hpp"
#include "ring/consumer.hpp"

namespace fanwire::client {

class Session;

/// One subscription, as its subscriber holds it. Each start (at first, after a change of keys, with
/// each engine, and without one) takes a new ring and goes on from `bounds.from`.
class Reader final : public Subscribed {
 public:
  explicit Reader(const SubscribeOptions& options)
      : Subscribed(options), tag(options.tag), name(options.name) {}

  void commit_through(std::optional<Sequence> last) override;
  [[nodiscard]] Bookmark bookmark() override;
  void set_paused(bool wanted) override;
  void close() override;

  [[nodiscard]] std::string encoded_filter() const;
  [[nodiscard]] bool seeking() const noexcept { return gate->seeking(); }
  /// False while its start is still to come.
  [[nodiscard]] bool has_begun() const noexcept {
    return !seeking() && bounds.from.sequence != awaited;
  }
  /// Its start is known: gives a cursor that place. Throws Error.
  void begin(View& view);
  /// Moves its cursor there, once it has begun. Throws Error.
  void commit(journal::Mark mark);

  /// Fills in the tag and the bookmark.
  void tell(Harvest& harvest, Event event) const;
  void tell(Harvest& harvest, Event::Kind kind, Gap gap = {}) const {
    tell(harvest, {kind, bounds.from.sequence, gap});
  }
  void tell_subscribed(Harvest& harvest) {
    if (!std::exchange(told_subscribed, true)) tell(harvest, {Event::Kind::subscribed, first});
  }
  /// Of a gap that the journal or a replay has, and which `bounds.from` has just passed.
  void tell_gap(Harvest& harvest, Gap gap, TimeNs time = 0);
  /// Likewise of a record that `is_shared`, which must stay mapped for the handlers.
  void tell_record(Harvest& harvest, const detail::Record& record);
  /// Tells it if the journal has stalled or resumed since it was last told.
  void tell_of_stall(Harvest& harvest, const View& view);
  /// Tells it, once, if it stands at a tear that no engine has repaired.
  void tell_of_tear(Harvest& harvest, View& view);

  /// For one that wants everything: whether more waits from there than a ring of pointers holds.
  [[nodiscard]] bool is_far_behind(const View& view, Sequence next) const noexcept;
  /// For one that is gated: how many messages of the run, whose tags need not be set, may go now.
  [[nodiscard]] std::uint32_t admit(detail::Delivery run, Harvest& harvest);
  /// Has its session act on its OnLag.
  void fall_behind();

  // What each message touches.
  ring::Consumer ring;
  std::uint64_t tag;
  journal::Mark passed;         ///< `bounds.from`, as of the last poll that finished.
  std::uint32_t announced = 0;  ///< Unread entries that the doorbell has told of.
  bool queued = false;
  bool drained = false;  ///< It has entries to release after this poll.
  replay::Bounds bounds;

  enum class Mode : std::uint8_t { stopped, ring, joining, following };
  Mode mode = Mode::stopped;
  bool paused = false;
  bool shelved = false;  ///< It is paused, and the gatherer has put it aside.
  bool touched = false;  ///< Its session has yet to act on a change.
  bool restart = false;
  bool changed = false;
  bool told_subscribed = false;
  bool told_caught_up = false;
  bool told_lost = false;
  bool had_engine = false;
  bool gated = false;         ///< Since its last start, the gatherer has it go through `gate`.
  bool ignores_ring = false;  ///< That start was only to be woken, while it seeks.
  bool told_torn = false;
  bool starting = false;  ///< An aide reads its bounds and gate, so nothing may act on it.
  bool met_shortage = false;
  std::exception_ptr failure;  ///< What an aide's job threw, for its session to act on.
  Status told_stall = Status::ok;
  std::uint16_t index = 0;
  std::uint32_t rank = 0;      ///< Its place in the gatherer's list of rings.
  Session* session = nullptr;  ///< Not to be used once the reader has ended.
  std::string name;
  base::Mapping memory;
  std::unique_ptr<Gate> gate;  ///< Never null once it is placed.
  std::unique_ptr<Cursor> cursor;
  std::unique_ptr<Numbering> numbering;
  std::uint64_t epoch = 0;    ///< The one that its marks are of.
  Sequence first = 0;         ///< What `subscribed` says.
  Sequence awaited = 0;       ///< A first sequence that was in the future.
  Sequence lacks_before = 0;  ///< As AidedPoller::lacks_before.
  std::uint64_t stream_id = 0;
  Point end_point;  ///< For its bookmarks.

  /// With no engine, the subscriber runs its own replay publisher.
  struct OwnReplay {
    OwnReplay(ring::Ring shared, replay::Journal journal, std::string_view filter,
              replay::Bounds bounds)
        : ring(shared), publisher(journal, {filter, journal.keys}, bounds, ring) {}
    ring::Producer ring;
    replay::Publisher publisher;
    bool running = false;
    bool ring_full = false;
  };
  std::unique_ptr<OwnReplay> own_replay;

 private:
  void note_change(const Change& change) override;
  [[nodiscard]] bool is_in_snapshot(journal::Mark mark) const noexcept {
    return bounds.thinning == replay::Bounds::Thinning::snapshot &&
           mark.sequence < bounds.latest.sequence;
  }
  [[nodiscard]] Bookmark bookmark_at(journal::Mark mark) const;

  Trail trail_;
};

}  // namespace fanwire::client
