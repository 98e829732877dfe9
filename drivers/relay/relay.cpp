#include <algorithm>

#include "base/random.hpp"
#include "gateway/gateway.hpp"
#include "link/mtu.hpp"
#include "port/clock.hpp"
#include "relay/relay_impl.hpp"

namespace fanwire::relay {
namespace {

using State = RelayStatus::State;

RelayOptions complete(RelayOptions options) {
  using Kind = Position::Kind;
  check(options.journal.retain);
  const Kind from = options.from.kind;
  if (from != Kind::earliest && from != Kind::now && from != Kind::sequence) {
    throw Error("a relay starts from earliest, from now or from a sequence");
  }
  if (!options.log) options.log = log_to_standard_error;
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

}  // namespace

Relay::Impl::Impl(Engine& its_engine, port::Port& port, RelayOptions options)
    : engine(its_engine),
      options_(complete(std::move(options))),
      port_(port),
      outbox_(port, 16),
      receiver_options_(receiver_options(options_, port)),
      id_(options_.gateway != nullptr ? options_.gateway->id() : base::random_id()),
      route_(options_.upstreams, base::random_id()),
      keeper_(engine, options_) {
  // First, so that the gateway never takes the replica for an origin's stream.
  while (!report()) std::this_thread::yield();
  keeper_.offer();
  attach_replica();
  report();
}

std::size_t Relay::Impl::poll() {
  const Instant now = port::steady_now();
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

Input::Wakeup Relay::Impl::wakeup() {
  if (!report()) due_ = std::min(due_, port::steady_now() + 1ms);
  Wakeup wakeup = port_.wakeup();
  if (due_ != link::never) {
    const Duration left = due_ - port::steady_now();
    wakeup.within = std::min(wakeup.within.value_or(left), left);
  }
  return wakeup;
}

void Relay::Impl::set_upstreams(std::vector<port::Endpoint> upstreams, bool move) {
  const std::scoped_lock lock(mutex_);
  new_upstreams_ = std::move(upstreams);
  must_move_ = move;
  has_new_upstreams_ = true;
  engine.wake();
}

void Relay::Impl::withdraw() {
  drop_all(port::steady_now());
  outbox_.send();
  reporter_.attach(nullptr);
  keeper_.withdraw();
  if (options_.gateway != nullptr) options_.gateway->remove(options_.stream);
}

void Relay::Impl::dispatch(Bytes datagram, Instant now) {
  const auto id = link::connection_of(datagram);
  for (Connection& connection : connections_) {
    if (connection.receiver.id() == id) return connection.receiver.on_packet(datagram, now);
  }
  if (!id) ++figures_.garbage;
}

std::size_t Relay::Impl::deliver(Connection& connection) {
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

void Relay::Impl::attend(Instant now) {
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
    report_at_ = report() ? now + chore_period : now;
  }
  due_ = sent && report_at_ > now ? next_attempt : now + 1ms;
  if (!cut_off) due_ = std::min(due_, live_at_ + cut_off_after + 1ms);
  if (chosen_ != nullptr) due_ = std::min(due_, now + failover / 4);
  for (const Connection& connection : connections_)
    due_ = std::min(due_, connection.receiver.next_deadline());
}

Sequence Relay::Impl::last_sequence() const noexcept {
  return keeper_.replica()->stream().last_sequence();
}

bool Relay::Impl::report() {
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
    const link::Standing* const heard =
        chosen_ != nullptr ? &chosen_->receiver.standing() : nullptr;
    if (heard != nullptr && heard->settled_seq <= replica->stream().readable_sequence())
      replica->settle(heard->settled_time);
  }
  return reporter_.publish(route_.upstreams(), path_);
}

void Relay::Impl::attach_replica() {
  Replica* const replica = keeper_.replica();
  reporter_.attach(replica != nullptr ? &replica->stream() : nullptr);
}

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
