#include "gateway/loop.hpp"

#include <fmt/core.h>

#include "base/random.hpp"
#include "gateway/requests.hpp"

namespace fanwire::gateway {
namespace {

using namespace std::chrono_literals;
using Cause = link::End::Cause;

/// A poll gives no more, and the rest gather more messages for their datagrams meanwhile.
constexpr std::size_t turns_per_poll = 64;
constexpr std::size_t bursts_per_poll = 4;
constexpr unsigned polls_per_backlog = 4;
/// Time for the largest request on a slow path.
constexpr std::chrono::seconds ask_timeout{60};

GatewayOptions completed(GatewayOptions options, port::Endpoint address) {
  check(options, address);
  if (!options.log) options.log = log_to_standard_error;
  return options;
}

std::optional<link::Secret> secret_in(const std::filesystem::path& file) {
  return file.empty() ? std::nullopt : std::optional(link::read_secret(file));
}

}  // namespace

Loop::Loop(port::Port& port, GatewayOptions options)
    : options_(completed(std::move(options), port.local())),
      id_(base::random_id()),
      port_(port),
      out_(port),
      acceptor_(secret_in(options_.secret_file), link::Key::random()),
      shards_(options_, agenda_, out_, bell_, now_),
      queries_("fw-gate-queries", options_.place_thread) {
  for (const int descriptor :
       {bell_.descriptor(), shards_.descriptor(), port.wakeup().descriptor}) {
    if (descriptor >= 0) epoll_.add(descriptor, EPOLLIN);
  }
}

Loop::~Loop() {
  for (const auto& [id, peer] : peers_) peer->abort({Cause::unavailable, "the engine is stopping"});
  out_.send();
}

void Loop::read_clock() { now_ = clock_.now(options_.clock); }

std::size_t Loop::poll() {
  const Loans::Term term(loans_);
  read_clock();
  std::size_t work = mailbox_.run_one() ? 1 : 0;
  if (const std::size_t calls = shards_.poll_calm(); calls != 0) {
    delivered_at_ = now_;
    work += calls + give_turns();
  }
  // Those who have been given much have their turn before more is read, unless that takes long.
  const bool turns_first = agenda_.has_due() && ++polls_with_turns_left_ % polls_per_backlog != 0;
  if (const std::size_t calls = turns_first ? 0 : shards_.poll_one_busy(); calls != 0) {
    read_clock();
    delivered_at_ = now_;
    work += calls + give_turns();
  }
  for (std::size_t bursts = 0; bursts < bursts_per_poll; ++bursts) {
    const std::size_t heard = receive();
    work += heard;
    if (heard < port::burst_max) break;
  }
  for (std::size_t rung = 0; rung < turns_per_poll && agenda_.ring_alarm(now_);) ++rung;
  work += give_turns();
  if (shards_.tend_orders()) work += 1 + give_turns();
  tend_journals();
  return work;
}

void Loop::tend_journals() {
  // So a repair never walks far to find its messages, while the others wait.
  constexpr link::Duration note_interval = 200us;
  if (now_ - ends_noted_at_ >= note_interval && !peers_.empty()) [[unlikely]] {
    ends_noted_at_ = now_;
    for (const auto& [name, service] : services_) service->note_end();
  }
  // A reader holds a segment, whose disk retention could not free.
  if (now_ >= rest_at_) [[unlikely]] {
    for (const auto& [name, service] : services_) service->rest();
    rest_at_ = link::never;
  } else if (loans_.any()) {
    rest_at_ = std::min(rest_at_, now_ + 1s);
  }
}

std::size_t Loop::receive() {
  // A look at a socket costs as much as many polls, and what comes is seldom in a hurry.
  constexpr unsigned polls_per_look = 16;
  constexpr link::Duration wait_max = 5us;
  if (unread_.empty()) {
    if (polls_to_skip_ != 0 && now_ - received_at_ < wait_max) {
      --polls_to_skip_;
      return 0;
    }
    unread_ = port_.receive();
    received_at_ = now_;
    polls_to_skip_ = unread_.empty() ? polls_per_look - 1 : 0;
    if (unread_.empty()) return 0;
    read_clock();
  }
  std::size_t count = 0;
  while (count < unread_.size()) {
    const port::Datagram& datagram = unread_[count++];
    const std::optional<link::ConnectionId> id = link::connection_of(datagram.payload);
    if (const auto found = id ? peers_.find(*id) : peers_.end(); found != peers_.end()) {
      Peer& peer = *found->second;
      peer.sender().on_packet(datagram.payload, datagram.source, now_);
      peer.heard = true;
      agenda_.make_due(peer);
      continue;
    }
    out_.set_source(datagram.destination.address);
    const auto admission = acceptor_.on_packet(datagram.payload, datagram.source, now_, out_);
    door_->acceptor.show(acceptor_.counters());
    report_strangers(datagram.source);
    if (admission) {
      admit(*admission, datagram.destination.address);
      break;  // It takes long, so messages come before the next.
    }
  }
  unread_ = unread_.subspan(count);
  return count;
}

void Loop::admit(const link::Admission& admission, std::uint32_t asked) {
  const link::SenderOptions options{.datagram_bytes_max = port_.payload_bytes_max()};
  auto peer = std::make_shared<Peer>(admission, options, asked, now_, out_);
  if (peers_.size() >= options_.limits.receivers) {
    door_->refusals.add();
    return peer->abort(
        {Cause::unavailable,
         fmt::format("the gateway is at its limit of {} receivers", options_.limits.receivers)});
  }
  if (const auto [place, is_new] = peers_.emplace(admission.id, std::move(peer)); is_new) {
    agenda_.enter(*place->second);
  }
}

void Loop::report_strangers(port::Endpoint latest) {
  constexpr std::chrono::seconds interval{10};
  const link::AcceptorCounters& counters = acceptor_.counters();
  const std::uint64_t strangers = counters.wrong_secrets + counters.other_versions;
  if (std::exchange(strangers_reported_, strangers) == strangers || now_ < next_report_at_) return;
  next_report_at_ = now_ + interval;
  queries_.post([this, latest] {
    options_.log(fmt::format("turned {} away: its secret or its version of the link differs",
                             to_string(latest)));
  });
}

std::size_t Loop::give_turns() {
  std::size_t turns = 0;
  for (; turns < turns_per_poll && agenda_.has_due(); ++turns) give_turn(agenda_.next());
  send();
  return turns;
}

void Loop::send() {
  if (out_.empty()) return;
  out_.send();
  door_->unsent.set(port_.counters().unsent);
}

void Loop::give_turn(Peer& peer) {
  if (const auto held = std::exchange(peer.keys_held, std::nullopt)) [[unlikely]] {
    keys_ = keys_ - std::exchange(peer.keys, *held) + *held;
  }
  if (std::exchange(peer.heard, false)) {
    take_asks(peer);
    count_ask_bytes(peer);
  }
  if (!peer.has_asked && now_ - peer.admitted_at > ask_timeout) [[unlikely]] {
    peer.abort(
        {Cause::unavailable, fmt::format("no whole request came in {} s", ask_timeout.count())});
  }
  peer.send_what_is_due(now_);
  if (!agenda_.has_due()) send();  // No message waits for the books.
  // It may be resumed, and no descriptor would tell of its backlog.
  if (peer.is_paused() && peer.shard != nullptr) peer.shard->armed = false;
  peer.settle(now_);
  if (peer.finishing()) [[unlikely]] {
    shards_.close(peer);
    if (peer.sender().ended()) return retire(peer);
  }
  if (peer.heard && peer.change_weight == 0) agenda_.make_due(peer);
  agenda_.make_due_by(peer, peer.sender().next_deadline());
}

void Loop::retire(Peer& peer) {
  const link::End& end = *peer.sender().ended();
  if (end.cause == Cause::violation || end.cause == Cause::large_datagrams) {
    queries_.post([this, line = fmt::format("dropped the receiver {}: {}", to_string(peer.address),
                                            end.reason)] { options_.log(line); });
  }
  keys_ -= peer.keys;
  ask_bytes_ -= peer.ask_bytes;
  agenda_.remove(peer);
  peers_.erase(peer.sender().id());
}

Input::Wakeup Loop::wakeup() {
  const Loans::Term term(loans_);
  read_clock();
  bell_.silence();
  polls_to_skip_ = 0;
  Input::Wakeup wakeup{epoll_.fd().get(), port_.wakeup().within};
  const auto at_most = [&](link::Duration time) {
    wakeup.within = std::max(std::min(time, wakeup.within.value_or(time)), 0ns);
  };
  if (!shards_.arm() || mailbox_.has_jobs() || agenda_.has_due() || !unread_.empty()) at_most(0ns);
  if (!out_.empty()) at_most(port::full_port_pause);
  const link::Instant alarm = std::min(agenda_.next_alarm(), rest_at_);
  if (alarm != link::never) at_most(alarm - now_);
  return wakeup;
}

}  // namespace fanwire::gateway
