#include "relay/relay.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <list>
#include <mutex>

#include "gateway/gateway.hpp"
#include "link/mtu.hpp"
#include "link/receiver.hpp"
#include "relay/keeper.hpp"
#include "relay/reporter.hpp"
#include "relay/route.hpp"
#include "relay/scribe.hpp"

namespace fanwire::relay {
namespace {

using namespace std::chrono_literals;
using link::Duration;
using link::Instant;
using Cause = link::End::Cause;
using State = RelayStatus::State;

/// An upstream that has been of no use for this long, plus its round trips, is left for another.
constexpr Duration failover = 300ms;
/// It has this much longer to find another before it sends its own receivers looking.
constexpr Duration cut_off_after = failover + 70ms;
/// An address has this long to itself before the next is tried as well.
constexpr Duration head_start = 75ms;
/// Once every upstream has been found cut off or behind, it stays with each for this long.
constexpr Duration dwell = 2s;
/// Upstreams that do not answer are tried for this long before history is given up for lost.
constexpr Duration redirect_patience = 5s;
constexpr Duration chore_period = 10ms;
/// Begins the path of a relay that has no upstream, so that only an origin's has one node.
constexpr std::uint64_t no_origin = 0;

Instant clock_now() noexcept { return std::chrono::steady_clock::now().time_since_epoch(); }

std::uint64_t random_id() {
  std::uint64_t id = 0;
  std::memcpy(&id, link::Key::random().data(), sizeof(id));
  return id | 1;
}

RelayOptions complete(RelayOptions options) {
  using Kind = Position::Kind;
  check(options.journal.retain);
  const Kind from = options.from.kind;
  if (from != Kind::earliest && from != Kind::now && from != Kind::sequence) {
    throw Error("a relay starts from earliest, from now or from a sequence");
  }
  if (!options.log) options.log = log_to_standard_error;
  // Until it is live, the wall clock says nothing of what is still to come.
  options.journal.recorded_time = true;
  return options;
}

link::ReceiverOptions receiver_options(const RelayOptions& options, const port::Port& port) {
  link::ReceiverOptions made{.datagram_bytes_max = port.payload_bytes_max()};
  if (options.mtu) {
    made.datagram_bytes_max =
        std::min(made.datagram_bytes_max, link::datagram_bytes_within(*options.mtu));
  }
  if (!options.secret_file.empty()) made.secret = link::read_secret(options.secret_file);
  return made;
}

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

}  // namespace

class Relay::Impl {
 public:
  Impl(Engine& its_engine, port::Port& port, RelayOptions options)
      : engine(its_engine),
        options_(complete(std::move(options))),
        port_(port),
        outbox_(port, 16),
        receiver_options_(receiver_options(options_, port)),
        id_(options_.gateway != nullptr ? options_.gateway->id() : random_id()),
        route_(options_.upstreams, random_id()),
        keeper_(engine, options_) {
    report();  // First, so that the gateway never takes the replica for an origin's stream.
    keeper_.offer();
    attach_replica();
    report();
  }

  std::size_t poll() {
    const Instant now = clock_now();
    // A turn late, so that a gateway on this thread has forwarded what this would acknowledge.
    if (now >= due_) attend(now);
    const std::span<const port::Datagram> datagrams = port_.receive();
    for (const port::Datagram& datagram : datagrams) dispatch(datagram.payload, now);
    std::size_t work = datagrams.size();
    for (Connection& connection : connections_) {
      if (!connection.receiver.ready()) continue;
      work += 1 + deliver(connection);
      break;  // It may have been chosen, and then no other must write.
    }
    if (work != 0 || keeper_.has_finished() || has_new_upstreams_.load(std::memory_order_relaxed)) {
      due_ = now;
      return std::max<std::size_t>(work, 1);
    }
    if (Replica* const replica = keeper_.replica()) replica->stream().poll();
    return 0;
  }

  Wakeup wakeup() {
    if (!report()) due_ = std::min(due_, clock_now() + 1ms);
    Wakeup wakeup = port_.wakeup();
    if (due_ != link::never) {
      const Duration left = due_ - clock_now();
      wakeup.within = std::min(wakeup.within.value_or(left), left);
    }
    return wakeup;
  }

  void set_upstreams(std::vector<port::Endpoint> upstreams, bool move) {
    const std::scoped_lock lock(mutex_);
    new_upstreams_ = std::move(upstreams);
    must_move_ = move;
    has_new_upstreams_ = true;
    engine.wake();
  }

  RelayStatus status() const { return reporter_.status(); }

  /// On the thread that polls.
  void withdraw() {
    drop_all(clock_now());
    outbox_.send();
    keeper_.withdraw();
    if (options_.gateway != nullptr) options_.gateway->remove(options_.stream);
  }
  void close() { keeper_.close(); }

  Engine& engine;
  bool closed = false;

 private:
  void dispatch(Bytes datagram, Instant now) {
    const auto id = link::connection_of(datagram);
    for (Connection& connection : connections_) {
      if (connection.receiver.id() == id) return connection.receiver.on_packet(datagram, now);
    }
    if (!id) ++figures_.garbage;
  }

  std::size_t deliver(Connection& connection) {
    Replica* const replica = keeper_.replica();
    if (replica == nullptr) {
      Scribe scribe(connection.heard, options_, nullptr, nullptr);
      return connection.receiver.deliver(scribe);
    }
    Stream& stream = replica->stream();
    const Sequence before = stream.last_sequence();
    Batch batch = stream.batch(stream.last_time());
    Scribe scribe(connection.heard, options_, replica, &batch);
    const std::size_t datagrams = connection.receiver.deliver(scribe);
    batch.commit();
    figures_.messages += stream.last_sequence() - before;
    return datagrams;
  }

  /// All but taking in data.
  void attend(Instant now) {
    if (keeper_.has_finished()) conclude_opening(now);
    if (has_new_upstreams_) take_new_upstreams(now);
    for (auto connection = connections_.begin(); connection != connections_.end();) {
      connection = judge(*connection, now) ? connections_.begin() : std::next(connection);
    }
    if (chosen_ != nullptr) watch(*chosen_, now);
    const Instant next_attempt = chosen_ == nullptr ? attempt(now) : link::never;
    for (Connection& connection : connections_) connection.receiver.flush(now, outbox_);
    const bool sent = outbox_.send();

    const bool cut_off = now - live_at_ > cut_off_after;
    if (std::exchange(reporter_.now.cut_off, cut_off) != cut_off) report_at_ = now;
    if (now >= report_at_) {
      report_at_ = now + chore_period;
      report();
    }
    due_ = sent ? next_attempt : now + 1ms;
    if (!cut_off) due_ = std::min(due_, live_at_ + cut_off_after + 1ms);
    if (chosen_ != nullptr) due_ = std::min(due_, now + failover / 4);
    for (const Connection& connection : connections_)
      due_ = std::min(due_, connection.receiver.next_deadline());
  }

  /// Starts a connection if one is due. Returns when the next may be.
  Instant attempt(Instant now) {
    if (keeper_.busy() || diverged_) return link::never;
    Replica* const replica = keeper_.replica();
    if (stalled_ && now >= pause_until_) {
      stalled_ = replica != nullptr && replica->stall() != Status::ok;
      if (stalled_) pause_until_ = now + 50ms;
    }
    if (const auto address = now >= pause_until_ ? route_.take(now) : std::nullopt) {
      const link::Subscribe ask{
          .stream = options_.stream,
          .name = "relay",
          .everything = true,
          .from = replica != nullptr ? Position::sequence(last_sequence() + 1) : Position::now(),
          .controls = true,
          .no_redirect = is_out_of_patience(now),
          .relay = id_};
      connections_.emplace_back(*address, ask, receiver_options_, now);
      pause_until_ = now + head_start;
    }
    return std::max(pause_until_, route_.due());
  }

  /// Acts on what the connection has said. True if that has changed the set of connections.
  bool judge(Connection& connection, Instant now) {
    const Heard& heard = connection.heard;
    if (heard.accepted && &connection == chosen_) [[likely]] {
      return false;
    }
    if (heard.welcome && leads_back(heard.welcome->path)) {
      refuse_loop(connection, now);
    } else if (heard.accepted && has_gone_back(connection)) {
      unrelated_ = diverged_ = true;
      fail(connection,
           "the origin has lost messages that this relay holds, yet began no epoch, as when it is "
           "restored from an older copy; " +
               way_out(),
           now);
      drop_all(now);
    } else if (heard.accepted) {
      choose(connection, now);
    } else if (heard.refusal != Status::ok) {
      stall(describe(heard.refusal), 100ms, now);
    } else if (heard.hole) {
      face_hole(connection, *heard.hole, now);
    } else if (heard.welcome && !heard.welcome->range.epochs.empty() && !fits(*heard.welcome)) {
      reconcile(connection, *heard.welcome, now);
    } else if (heard.end) {
      const link::End end = *heard.end;
      // Relays that hold nothing yet find their loop by these.
      if (heard.welcome && heard.welcome->range.epochs.empty()) path_ = heard.welcome->path;
      if (end.cause == Cause::loop) {
        refuse_loop(connection, now);
      } else if (end.cause == Cause::history) {
        redirect(connection, end, now);
      } else {
        fail(connection, end.reason, now);
        route_.detour(end.addresses);
      }
    } else {
      return false;
    }
    return true;
  }

  void choose(Connection& connection, Instant now) {
    for (auto other = connections_.begin(); other != connections_.end();) {
      if (Connection& each = *other++; &each != &connection) drop(each, now);
    }
    chosen_ = &connection;
    connection.chosen_at = connection.abreast_at = now;
    path_ = connection.heard.welcome->path;
    ++figures_.connects;
    unrelated_ = false;
    reporter_.now.trouble.clear();
    reporter_.tell(fmt::format("relaying from {}, at sequence {}",
                               to_string(connection.receiver.peer()), connection.first));
    report_at_ = now;
  }

  /// Leaves the chosen upstream once it is of no use, if another may be.
  void watch(Connection& connection, Instant now) {
    const link::Receiver& receiver = connection.receiver;
    const link::Standing& standing = receiver.standing();
    if (!standing.path.empty() && standing.path != path_) {
      if (leads_back(standing.path)) return refuse_loop(connection, now);
      path_ = standing.path;
    }
    const Sequence upstream_last = reporter_.now.upstream_last_seq =
        std::max(receiver.last_seq(), connection.heard.welcome->range.last_seq);
    if (has_moved_on() || upstream_last >= last_sequence()) connection.abreast_at = now;

    const Instant quiet_since = std::min(receiver.heard_at(), receiver.starved_since());
    if (std::exchange(connection.quiet_since, quiet_since) != quiet_since)
      connection.unwatched = {};
    const Duration late = now - std::max(due_, quiet_since);
    if (late > chore_period) connection.unwatched += late;
    const Instant heard_at = quiet_since + connection.unwatched;
    const Duration patience = failover + 2 * receiver.round_trip();
    const bool silent = now - heard_at > patience;
    const bool behind = now - connection.abreast_at > patience + connection.unwatched;
    const bool of_use = !silent && !behind && !standing.cut_off;
    if (of_use) live_at_ = heard_at + (patience - failover);
    if (of_use && now - connection.chosen_at > patience) {
      route_.served(receiver.peer());
      fruitless_moves_ = 0;
      reporter_.forget_lines();
    }

    if (standing.leave && (route_.size() > 1 || !standing.addresses.empty()) &&
        now - connection.chosen_at > patience) {
      const std::vector<port::Endpoint> elsewhere = standing.addresses;
      move_on(connection, "it is draining", now);
      route_.detour(elsewhere);
    } else if (fetching_history_ && connection.heard.caught_up) {
      fetching_history_ = false;
      route_.come_home();
      if (!route_.is_upstream(receiver.peer())) move_on(connection, "history is fetched", now);
    } else if (route_.size() > 1 && silent) {
      fail(connection,
           now - receiver.heard_at() > patience
               ? "it has fallen silent"
               : "its heartbeats arrive but not its data, as on a path that drops large datagrams",
           now);
    } else if (route_.size() > 1 && (behind || standing.cut_off) &&
               (fruitless_moves_ < route_.size() || now - connection.chosen_at > dwell)) {
      ++fruitless_moves_;
      move_on(connection, behind ? "it is behind this relay" : "it is cut off from the origin",
              now);
    }
  }

  [[nodiscard]] bool fits(const link::Welcome& welcome) const {
    const Replica* const replica = keeper_.replica();
    return replica != nullptr && replica->compare(original_of(welcome)).kind == Kinship::Kind::same;
  }

  void reconcile(Connection& connection, const link::Welcome& welcome, Instant now) {
    Original original = original_of(welcome);
    const Replica* const replica = keeper_.replica();
    if (replica == nullptr) {
      // One that failed to open again resumes, as any that exists.
      if (!keeper_.has_opened()) original.first_seq = first_sequence(welcome.range);
      // Only a stream that has come so far can say which source is in force there.
      if (original.first_seq > welcome.range.last_seq + 1) {
        return move_on(connection,
                       fmt::format("it has yet to reach sequence {}", original.first_seq), now);
      }
      return reopen(std::move(original), now);
    }
    const Kinship::Kind kind = replica->compare(original).kind;
    if (kind == Kinship::Kind::forked) {
      ++figures_.forks;
      reporter_.tell(fmt::format("the origin has begun epoch {:016x} at sequence {}",
                                 original.epochs.back().id, original.epochs.back().first_seq));
      return reopen(std::move(original), now);
    }
    unrelated_ = kind == Kinship::Kind::unrelated;
    fail(connection,
         unrelated_ ? "its stream is another one, or was deleted and created again; " + way_out()
                    : "it has yet to hear of the origin's last epoch",
         now);
  }

  [[nodiscard]] bool has_gone_back(const Connection& connection) const {
    const link::Welcome& welcome = *connection.heard.welcome;
    return welcome.path.size() == 1 && welcome.range.last_seq + 1 < connection.first;
  }

  [[nodiscard]] std::string way_out() const {
    return fmt::format("this copy stays as it is. To follow that one, stop the relay and remove {}",
                       (engine.dir() / options_.stream).string());
  }

  [[nodiscard]] Sequence first_sequence(const Range& range) const {
    const Position& from = options_.from;
    const Sequence first = from.kind == Position::Kind::now        ? range.last_seq + 1
                           : from.kind == Position::Kind::earliest ? range.first_seq
                                                                   : from.value;
    return std::max<Sequence>(first, 1);
  }

  // A leap cannot be undone, so every upstream is asked first, and the last just now, so that the
  // notes in its welcome are fresh.
  void face_hole(Connection& connection, Gap hole, Instant now) {
    has_moved_on();
    lacking_since_ = std::min(lacking_since_, now);
    const bool said_before = route_.note_lack(connection.receiver.peer());
    const bool asked_all = route_.all_lack() || is_out_of_patience(now, &connection);
    if (!asked_all) return let_others_answer(connection, describe(hole), now);
    if (!said_before) return fail(connection, describe(hole), now);
    Original original = original_of(*connection.heard.welcome);
    original.first_seq = hole.first + hole.count;
    figures_.leapt += hole.count;
    reporter_.tell(fmt::format("no upstream has what comes next, so subscribers get a gap: {}",
                               describe(hole)));
    reopen(std::move(original), now);
  }

  void redirect(Connection& connection, const link::End& end, Instant now) {
    ++figures_.redirects;
    const bool leads_on =
        !std::ranges::all_of(end.addresses, [&](auto to) { return route_.has(to); });
    lacking_since_ = leads_on ? now : std::min(lacking_since_, now);
    fetching_history_ = true;
    route_.note_lack(connection.receiver.peer());
    let_others_answer(connection, end.reason, now);
    route_.detour(end.addresses);
  }

  // As if it failed later, or it would answer before a distant host each time.
  void let_others_answer(Connection& connection, std::string_view why, Instant now) {
    const port::Endpoint peer = connection.receiver.peer();
    move_on(connection, why, now);
    route_.fail(peer, now + redirect_patience / 3);
  }

  /// Whether to give up on upstreams that may have its next message. Never while one is answering.
  [[nodiscard]] bool is_out_of_patience(Instant now, const Connection* apart_from = nullptr) const {
    return now - redirect_patience >= lacking_since_ &&
           std::ranges::none_of(connections_, [&](const Connection& other) {
             return &other != apart_from && other.receiver.answered();
           });
  }

  /// Whether messages have come since the last call. What upstreams lacked is then forgotten.
  bool has_moved_on() noexcept {
    if (std::exchange(messages_watched_, figures_.messages) == figures_.messages) return false;
    forget_lack();
    return true;
  }

  void forget_lack() noexcept {
    lacking_since_ = link::never;
    route_.forget_lack();
  }

  [[nodiscard]] bool leads_back(std::span<const std::uint64_t> path) const {
    return path.size() >= link::path_nodes_max || std::ranges::find(path, id_) != path.end();
  }

  void refuse_loop(Connection& connection, Instant now) {
    ++figures_.loops;
    path_ = {no_origin};
    fail(connection,
         fmt::format("refused: that is a loop, as it takes the stream from this relay (or through "
                     "{} hosts or more)",
                     link::path_nodes_max),
         now);
  }

  void reopen(Original original, Instant now) {
    drop_all(now);
    forget_lack();
    keeper_.reopen(std::move(original));
    attach_replica();
  }

  void conclude_opening(Instant now) {
    const std::string failure = keeper_.conclude();
    attach_replica();
    pause_until_ = report_at_ = now;
    if (!failure.empty()) stall(failure, 2s, now);
  }

  // What the journal did not take is fetched again.
  void stall(std::string_view why, Duration pause, Instant now) {
    drop_all(now);
    stalled_ = true;
    forget_lack();
    pause_until_ = now + pause;
    reporter_.complain(fmt::format("the relay waits: {}", why));
  }

  void take_new_upstreams(Instant now) {
    std::unique_lock lock(mutex_);
    has_new_upstreams_ = false;
    const std::vector<port::Endpoint> upstreams = std::move(new_upstreams_);
    const bool move = must_move_;
    lock.unlock();
    const auto place = chosen_ != nullptr ? std::ranges::find(upstreams, chosen_->receiver.peer())
                                          : upstreams.end();
    if (place == upstreams.end() || (move && place != upstreams.begin())) {
      const bool same = chosen_ == nullptr && std::ranges::equal(upstreams, route_.upstreams());
      if (!same) drop_all(now);
    }
    if (!std::ranges::equal(upstreams, route_.upstreams())) forget_lack();
    route_.set(upstreams);
  }

  void fail(Connection& connection, std::string_view why, Instant now) {
    ++figures_.failures;
    move_on(connection, why, now);
  }

  void move_on(Connection& connection, std::string_view why, Instant now) {
    const port::Endpoint peer = connection.receiver.peer();
    reporter_.complain(fmt::format("upstream {}: {}", to_string(peer), why));
    drop(connection, now);
    route_.fail(peer, now);
  }

  void drop(Connection& connection, Instant now) {
    connection.receiver.close();
    connection.receiver.flush(now, outbox_);
    figures_.add(connection.receiver.counters(), connection.counted);
    route_.give_back(connection.receiver.peer());
    if (&connection == chosen_) {
      chosen_ = nullptr;
      path_ = {no_origin};
    }
    connections_.remove_if([&](const Connection& each) { return &each == &connection; });
    if (!stalled_) pause_until_ = now;
    report_at_ = now;
  }

  void drop_all(Instant now) {
    while (!connections_.empty()) drop(connections_.front(), now);
  }

  [[nodiscard]] Sequence last_sequence() const noexcept {
    return keeper_.replica()->stream().last_sequence();
  }

  /// False if it must be done again.
  bool report() {
    RelayStatus& status = reporter_.now;
    const bool live = chosen_ != nullptr && chosen_->heard.caught_up;
    if (chosen_ != nullptr) {
      figures_.add(chosen_->receiver.counters(), chosen_->counted);
      status.state = live ? State::live : State::catching_up;
      status.upstream = chosen_->receiver.peer();
    } else {
      const State waiting = unrelated_ ? State::unrelated : State::connecting;
      status.state = stalled_ ? State::stalled : waiting;
      status.upstream = {};
    }
    if (Replica* const replica = keeper_.replica()) {
      status.last_seq = last_sequence();
      replica->stream().set_recorded_time(!live || status.cut_off ||
                                          chosen_->heard.welcome->recorded_time);
    }
    return reporter_.publish(route_.upstreams(), path_);
  }

  void attach_replica() {
    Replica* const replica = keeper_.replica();
    reporter_.attach(replica != nullptr ? &replica->stream() : nullptr);
  }

  const RelayOptions options_;
  port::Port& port_;
  link::Outbox outbox_;
  link::ReceiverOptions receiver_options_;
  std::uint64_t id_;
  Route route_;
  Keeper keeper_;
  Reporter reporter_{options_};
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

Relay::Relay(Engine& engine, port::Port& port, RelayOptions options)
    : impl_(std::make_unique<Impl>(engine, port, std::move(options))) {}

Relay::~Relay() {
  try {
    close();
  } catch (const std::exception& error) {
    log_to_standard_error(error.what());
  }
}

void Relay::close() {
  if (std::exchange(impl_->closed, true)) return;
  impl_->engine.call([this] {
    impl_->engine.remove(*this);
    impl_->withdraw();
  });
  impl_->close();
}

std::size_t Relay::poll() { return impl_->poll(); }
Input::Wakeup Relay::wakeup() { return impl_->wakeup(); }

void Relay::set_upstreams(std::vector<port::Endpoint> upstreams, bool move) {
  impl_->set_upstreams(std::move(upstreams), move);
}

RelayStatus Relay::status() const { return impl_->status(); }

}  // namespace fanwire::relay
