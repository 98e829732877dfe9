#pragma once

#include <set>

#include "client/cursor.hpp"
#include "client/gate.hpp"
#include "client/harvest.hpp"
#include "fanwire/subscriber.hpp"
#include "replay/publisher.hpp"
#include "ring/consumer.hpp"

namespace fanwire::client {

class Session;

/// One subscription, as its subscriber holds it. Each start (at first, after a change of keys, with
/// each engine, and without one) takes a new ring and goes on from `bounds.from`.
class Reader {
 public:
  /// Throws Error for a key or prefix that is too long.
  explicit Reader(const SubscribeOptions& options);

  void change_key(std::string_view key, bool wanted);
  void change_prefix(std::string_view prefix, bool wanted);
  void close();
  [[nodiscard]] std::string encoded_filter() const;
  [[nodiscard]] bool seeking() const noexcept { return gate->seeking(); }
  /// False while its start is still to come.
  [[nodiscard]] bool has_begun() const noexcept {
    return !seeking() && bounds.from.sequence != awaited;
  }
  /// Its start is known: gives a cursor that place. Throws Error.
  void begin();
  /// Moves its cursor there, once it has begun. Throws Error.
  void commit(journal::Mark mark);

  void tell(Harvest& harvest, Event::Kind kind, Gap gap = {}, std::string reason = {}) const {
    harvest.add_event({kind, bounds.from.sequence, gap, std::move(reason), tag});
  }
  void tell_subscribed(Harvest& harvest) {
    if (std::exchange(told_subscribed, true)) return;
    harvest.add_event({.kind = Event::Kind::subscribed, .sequence = first, .tag = tag});
  }
  /// Tells it if the journal has stalled or resumed since it was last told.
  void tell_of_stall(Harvest& harvest, const View& view);
  /// Tells it, once, if it stands at a tear that no engine has repaired.
  void tell_of_tear(Harvest& harvest, View& view);

  /// For one that wants everything: whether more waits from there than a ring of pointers holds.
  [[nodiscard]] bool is_far_behind(const View& view, Sequence next) const noexcept;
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
  bool ended = false;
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
  Status told_stall = Status::ok;
  std::uint16_t index = 0;
  std::uint32_t rank = 0;      ///< Its place in the gatherer's list of rings.
  Session* session = nullptr;  ///< Not to be used once the reader has ended.
  std::string name;
  base::Mapping memory;
  std::unique_ptr<Gate> gate;  ///< Never null once it is placed.
  std::unique_ptr<Cursor> cursor;
  std::uint64_t epoch = 0;  ///< The one that its marks are of.
  Sequence first = 0;       ///< What `subscribed` says.
  Sequence awaited = 0;     ///< A first sequence that was in the future.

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
  void change(std::set<std::string, std::less<>>& names, std::string_view text, bool wanted);

  std::set<std::string, std::less<>> keys_;
  std::set<std::string, std::less<>> prefixes_;
};

}  // namespace fanwire::client
