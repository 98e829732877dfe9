// The state of a Relay. relay.cpp polls it, relay_upstreams.cpp chooses whom it listens to, and
// relay_history.cpp deals with an upstream whose history does not join on to the replica's.
#pragma once

#include <list>
#include <mutex>

#include "link/receiver.hpp"
#include "relay/keeper.hpp"
#include "relay/relay.hpp"
#include "relay/reporter.hpp"
#include "relay/route.hpp"
#include "relay/scribe.hpp"

namespace fanwire::relay {

using namespace std::chrono_literals;
using link::Duration;
using link::Instant;

/// An upstream that has been of no use for this long, plus its round trips, is left for another.
inline constexpr Duration failover = 300ms;
/// It has this much longer to find another before it sends its own receivers looking.
inline constexpr Duration cut_off_after = failover + 70ms;
/// An address has this long to itself before the next is tried as well.
inline constexpr Duration head_start = 75ms;
/// Once every upstream has been found cut off or behind, it stays with each for this long.
inline constexpr Duration dwell = 2s;
/// Upstreams that do not answer are tried for this long before history is given up for lost.
inline constexpr Duration redirect_patience = 5s;
inline constexpr Duration chore_period = 10ms;
/// Begins the path of a relay that has no upstream, so that only an origin's has one node.
inline constexpr std::uint64_t no_origin = 0;

struct Connection {
  Connection(port::Endpoint address, const link::Subscribe& ask,
             const link::ReceiverOptions& options, Instant now)
      : receiver(address, ask, options, link::Key::random(), now), first(ask.from.value) {}

  link::Receiver receiver;
  Sequence first;
  Heard heard;
  link::ReceiverCounters counted;
  Instant chosen_at = link::never;
  Instant quiet_since = {};
  Duration unwatched = {};  // So much of that quiet passed while this thread was held up.
  Instant abreast_at = {};  // When it last held all that the replica does.
};

class Relay::Impl {
 public:
  Impl(Engine& its_engine, port::Port& port, RelayOptions options);
  std::size_t poll();
  Wakeup wakeup();
  void set_upstreams(std::vector<port::Endpoint> upstreams, bool move);
  RelayStatus status() const { return reporter_.status(); }

  /// On the thread that polls.
  void withdraw();
  void close() { keeper_.close(); }

  Engine& engine;
  bool closed = false;

 private:
  void dispatch(Bytes datagram, Instant now);
  std::size_t deliver(Connection& connection);
  /// All but taking in data.
  void attend(Instant now);
  /// Starts a connection if one is due. Returns when the next may be.
  Instant attempt(Instant now);
  /// Acts on what the connection has said. True if that has changed the set of connections.
  bool judge(Connection& connection, Instant now);
  void choose(Connection& connection, Instant now);
  /// Leaves the chosen upstream once it is of no use, if another may be.
  void watch(Connection& connection, Instant now);
  [[nodiscard]] bool fits(const link::Welcome& welcome) const;
  void reconcile(Connection& connection, const link::Welcome& welcome, Instant now);
  [[nodiscard]] bool has_gone_back(const Connection& connection) const;
  [[nodiscard]] std::string way_out() const;
  [[nodiscard]] Sequence first_sequence(const Range& range) const;
  void face_hole(Connection& connection, Gap hole, Instant now);
  void redirect(Connection& connection, const link::End& end, Instant now);
  void let_others_answer(Connection& connection, std::string_view why, Instant now);
  /// Whether to give up on upstreams that may have its next message. Never while one is answering.
  [[nodiscard]] bool is_out_of_patience(Instant now, const Connection* apart_from = nullptr) const;
  /// Whether messages have come since the last call. What upstreams lacked is then forgotten.
  bool has_moved_on() noexcept;
  void forget_lack() noexcept;
  [[nodiscard]] bool leads_back(std::span<const std::uint64_t> path) const;
  void refuse_loop(Connection& connection, Instant now);
  void reopen(Original original, Instant now);
  void conclude_opening(Instant now);
  void stall(std::string_view why, Duration pause, Instant now);
  void take_new_upstreams(Instant now);
  void fail(Connection& connection, std::string_view why, Instant now);
  void move_on(Connection& connection, std::string_view why, Instant now);
  void drop(Connection& connection, Instant now);
  void drop_all(Instant now);
  [[nodiscard]] Sequence last_sequence() const noexcept;
  /// False if it must be done again.
  bool report();
  void attach_replica();

  const RelayOptions options_;
  port::Port& port_;
  link::Outbox outbox_;
  link::ReceiverOptions receiver_options_;
  std::uint64_t id_;
  Route route_;
  Keeper keeper_;
  Reporter reporter_{engine, options_};
  Figures& figures_ = reporter_.figures;

  std::list<Connection> connections_;  // The chosen one, or those that vie for it.
  Connection* chosen_ = nullptr;
  Instant due_ = {};
  Instant report_at_ = {};
  Instant pause_until_ = {};
  Instant live_at_ = {};
  Instant lacking_since_ = link::never;  // Since when upstreams have lacked its next message.
  std::size_t fruitless_moves_ = 0;
  std::uint64_t messages_watched_ = 0;
  bool stalled_ = false;
  bool unrelated_ = false;
  bool diverged_ = false;  // For good, since the origin's sequences will come to match again.
  bool fetching_history_ = false;
  std::vector<std::uint64_t> path_{no_origin};

  std::mutex mutex_;  // For what `set_upstreams` hands over.
  std::atomic<bool> has_new_upstreams_{false};
  std::vector<port::Endpoint> new_upstreams_;
  bool must_move_ = false;
};

}  // namespace fanwire::relay
