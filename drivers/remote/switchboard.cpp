#include "remote/switchboard.hpp"

#include <poll.h>

#include <algorithm>

#include "port/network.hpp"

namespace fanwire::remote {
namespace {

using namespace std::chrono_literals;

std::shared_ptr<port::Network> network_of(const ConnectOptions& options) {
  if (options.network || options.open_port) return options.network;
  return port::open_socket_network();
}

}  // namespace

Party::~Party() { board_.forget(*this); }

Connection::Connection(Party& party, port::Endpoint peer, const link::Ask& ask)
    : receiver(peer, ask, party.board_.receiver_options(), link::Key::random(), party.board_.now_),
      started(party.board_.now_),
      party_(party) {
  party.receivers_.push_back(&receiver);
  party.board_.routes_[receiver.id()] = {&receiver, &party};
}

Connection::~Connection() {
  Switchboard& board = party_.board_;
  receiver.close();
  receiver.flush(board.now_, board.outbox_);
  board.outbox_.send();
  board.routes_.erase(receiver.id());
  std::erase(party_.receivers_, &receiver);
}

Switchboard::Switchboard(const Settings& settings)
    : settings_(settings),
      network_(network_of(settings.options)),
      port_(settings.options.open_port ? settings.options.open_port()
                                       : network_->open_sender({.bulk = true})),
      outbox_(*port_) {
  read_clock();
}

link::ReceiverOptions Switchboard::receiver_options() const {
  link::ReceiverOptions options{
      .secret = settings_.secret,
      .datagram_bytes_max =
          std::min(port_->payload_bytes_max(), link::datagram_bytes_within(settings_.options.mtu)),
      .connect_timeout = settings_.options.timeout};
  options.heartbeat_interval = std::min(options.heartbeat_interval, settings_.options.failover / 3);
  options.silence_timeout = std::max(options.silence_timeout, 2 * settings_.options.failover);
  return options;
}

void Switchboard::read_clock() { now_ = clock_.now(settings_.options.clock); }

void Switchboard::keep_route(port::Endpoint peer) {
  if (network_) network_->keep_route(peer.address);
}

void Switchboard::call(Party& party) {
  if (!std::exchange(party.called_, true)) called_.push_back(&party);
}

void Switchboard::poll() {
  read_clock();
  flush();
  receive();
  ring_alarms();
  if (called_.empty()) return;
  bool handler_waits = false;
  unflushed_.swap(called_);
  for (Party* party : unflushed_) {
    party->called_ = false;
    if (awaited_ == nullptr || party == awaited_) {
      handler_waits |= party->turn(now_);
    } else if (!std::exchange(party->deferred_, true)) {
      deferred_.push_back(party);
    }
  }
  // An acknowledgement is a system call, which must not stand between a message and its handler.
  if (!handler_waits) flush();
}

void Switchboard::receive() {
  // The windows hold a backlog without loss, whereas the port may not.
  constexpr int bursts_max = 8;
  auto route = routes_.end();
  for (int bursts = 0; bursts < bursts_max; ++bursts) {
    const std::span<const port::Datagram> burst = port_->receive();
    for (const port::Datagram& datagram : burst) {
      const auto id = link::connection_of(datagram.payload);
      if (!id) continue;
      if (route == routes_.end() || route->first != *id) route = routes_.find(*id);
      if (route == routes_.end()) continue;
      route->second.receiver->on_packet(datagram.payload, now_);
      call(*route->second.party);
    }
    if (burst.size() < port::burst_max) return;
  }
}

void Switchboard::ring_alarms() {
  while (!alarms_.empty() && alarms_.front().at <= now_) {
    const Alarm alarm = alarms_.front();
    std::pop_heap(alarms_.begin(), alarms_.end());
    alarms_.pop_back();
    if (alarm.party->alarm_ != alarm.at) continue;
    alarm.party->alarm_ = never;
    call(*alarm.party);
  }
}

void Switchboard::flush() {
  for (Party* party : unflushed_) {
    Instant due = party->deferred_ ? never : party->due();
    for (link::Receiver* receiver : party->receivers_) {
      const bool was_ready = receiver->ready();
      receiver->flush(now_, outbox_);
      due = std::min(due, receiver->ready() && !was_ready ? now_ : receiver->next_deadline());
    }
    if (due <= now_) {
      call(*party);
    } else if (due < party->alarm_) {
      alarms_.push_back({party->alarm_ = due, party});
      std::push_heap(alarms_.begin(), alarms_.end());
    }
  }
  unflushed_.clear();
  if (!outbox_.empty()) outbox_.send();
}

Input::Wakeup Switchboard::wakeup() {
  Input::Wakeup wakeup = port_->wakeup();
  const auto by = [&](Duration time) {
    wakeup.within = std::clamp(time, Duration::zero(), wakeup.within.value_or(Duration::max()));
  };
  if (!called_.empty() || !unflushed_.empty()) by(0ns);
  if (!outbox_.empty()) by(1ms);  // No port says when it has room again.
  if (!alarms_.empty()) by(alarms_.front().at - now_);
  return wakeup;
}

void Switchboard::sleep() {
  if (settings_.options.clock) return;  // Its time need not pass with ours.
  const Input::Wakeup wanted = wakeup();
  const Duration time = std::min<Duration>(wanted.within.value_or(Duration::max()), 500ms);
  const timespec left{0, time.count()};
  pollfd watched{wanted.descriptor, POLLIN, 0};
  ppoll(&watched, 1, &left, nullptr);
}

void Switchboard::wait_for(Party& party, const std::function<bool()>& done) {
  const auto stop_waiting = [this] {
    awaited_ = nullptr;
    for (Party* other : std::exchange(deferred_, {})) {
      other->deferred_ = false;
      call(*other);
    }
  };
  awaited_ = &party;
  try {
    for (poll(); !done(); poll()) sleep();
  } catch (...) {
    stop_waiting();
    throw;
  }
  stop_waiting();
}

void Switchboard::forget(Party& party) noexcept {
  std::erase(called_, &party);
  std::erase(unflushed_, &party);
  std::erase_if(alarms_, [&](const Alarm& alarm) { return alarm.party == &party; });
  std::make_heap(alarms_.begin(), alarms_.end());
}

}  // namespace fanwire::remote
