// A sender's heartbeats, and what it hears back.
#include <utility>

#include "link/codec.hpp"
#include "link/sender.hpp"
#include "link/wire.hpp"

namespace fanwire::link {
namespace {

using namespace std::chrono_literals;

constexpr Duration probe_interval = 100ms;

}  // namespace

bool Sender::waiting() const noexcept {
  return acknowledged_ != sent_ || sent_ >= limit_ || congestion_.window_full();
}

bool Sender::probing() const noexcept {
  return !path_proven_ ||
         (acknowledged_ != sent_ && flight(acknowledged_).repairs == repairs_before_probing);
}

Instant Sender::heartbeat_at() const noexcept {
  if (heartbeat_owed_) return Instant::zero();
  Instant due = heartbeat_sent_at_ + heartbeat_interval_;
  if (probing()) due = std::min(due, probe_at_);
  if (!waiting()) return due;
  // This one shows a lost tail, or draws the acknowledgement that was lost.
  const Duration round_trip = congestion_.round_trip();
  const bool held_up = holes_ || sent_ >= limit_ || congestion_.window_full();
  const Duration patience = held_up ? std::min<Duration>(2 * round_trip, 20ms) + 200us
                                    : wire::ack_delay + 1ms + round_trip / 4;
  return std::min(due, std::max(data_sent_at_, heartbeat_sent_at_) +
                           patience * (1 << std::min(unanswered_, 16U)));
}

void Sender::send_heartbeat(Instant now, Outbox& out) {
  const bool probe = probing() && now >= probe_at_;
  const bool placed = backlog_ == 0 && !open_ && progress_at_ == counters_.messages;
  wire::Heartbeat heartbeat{
      .stamp = {.wants_ack = waiting() || probe},
      .sent = sent_,
      .probe_bytes = static_cast<std::uint16_t>(probe ? body_bytes_ + cipher_.overhead() : 0),
      .last_seq = progress_.last_seq,
      .bookmark = placed ? std::optional(progress_.bookmark) : std::nullopt,
      .asks = asks_.receipt(),
      .standing = standing_};
  wire::Writer measure(nullptr);
  measure(heartbeat);
  const auto send = [&](std::size_t size) {
    if (out.claim() == nullptr) return false;
    heartbeat.stamp.time = next_stamp(now);
    heartbeat.stamp.sent_bytes = count_sent(size, now);
    std::array<std::byte, datagram_bytes_limit> body;
    std::fill_n(body.begin(), size, std::byte{0});
    wire::Writer{body.data()}(heartbeat);
    out.commit(cipher_.seal(wire::heartbeat, {body.data(), size}, out.claim()), peer_);
    return true;
  };
  if ((probe && !send(body_bytes_)) || !send(measure.size())) return;
  if (probe) probe_at_ = now + probe_interval;
  ++counters_.heartbeats;
  ++unanswered_;
  heartbeat_sent_at_ = now;
  heartbeat_owed_ = false;
}

void Sender::on_packet(Bytes datagram, port::Endpoint source, Instant now) {
  if (ended_) return;
  wire::SmallBody room;
  const Cipher::Opened opened = source == peer_ ? cipher_.open(datagram, room) : Cipher::Opened{};
  bool sound = false;
  if (opened.verdict != Cipher::Verdict::good) {
    const auto header = wire::read_header(datagram);
    const bool handshake =
        header && (header->type() == wire::hello || header->type() == wire::open);
    ++(handshake || opened.verdict == Cipher::Verdict::repeat ? counters_.repeats
                                                              : counters_.garbage);
    return;
  }
  if (opened.type == wire::ack) {
    sound = !opened.newest || on_ack(opened.body, now);
  } else if (opened.type == wire::ask && opened.body.size() > sizeof(std::uint64_t)) {
    std::uint64_t number = 0;
    wire::Reader{opened.body}(number);
    if (!finishing_) asks_.on_chunk(number, opened.body.subspan(sizeof number));
    sound = heartbeat_owed_ = true;
  } else if (opened.type == wire::close) {
    std::optional<End> end = decode_as<End>(opened.body);
    sound = end.has_value();
    if (end) stop(finishing_ ? finish_ : std::move(*end));
  }
  if (sound) {
    heard_at_ = now;
  } else {
    ++counters_.garbage;
  }
}

bool Sender::on_ack(Bytes body, Instant now) {
  wire::Ack ack;
  wire::Reader reader(body);
  reader(ack);
  if (!reader.sound() || ack.received < acknowledged_ || ack.received > sent_) return false;
  ++counters_.acks;
  heartbeat_owed_ |= ack.wants_heartbeat;
  path_proven_ |= ack.probe_arrived;

  const Duration held = ack.held_us * 1us;
  const auto age =
      static_cast<std::int32_t>(static_cast<std::uint32_t>(now / wire::tick) - ack.echo_time);
  congestion_.on_feedback(
      {ack.echo_bytes, ack.received_bytes, std::max(age * wire::tick - held, Duration(1us)), held},
      now);
  widen_if_filled();

  for (; lost_ != 0 && acknowledged_ < ack.received; ++acknowledged_) {
    lost_ -= flight(acknowledged_).lost;
  }
  acknowledged_ = ack.received;
  limit_ = std::max(limit_, acknowledged_ + std::min<std::size_t>(ack.room, flights_.size()));
  const std::optional<Ledger::Place> place = oldest();
  ledger_.forget_before(place ? *place : ledger_.end());
  if (finishing_ && !place) stop(finish_);

  // A repair that was not needed shows that the path reorders.
  const Duration round_trip = congestion_.round_trip();
  reorder_allowance_ =
      std::exchange(needless_repairs_, ack.needless_repairs) != ack.needless_repairs
          ? std::min(reorder_allowance_ + round_trip / 8, round_trip)
          : reorder_allowance_ - reorder_allowance_ / 256;
  holes_ = !reader.finished();
  counters_.naks += holes_ ? 1 : 0;
  for (std::uint64_t number = acknowledged_; !reader.finished() && !ended_;) {
    wire::Hole hole;
    reader(hole);
    number += hole.after;
    if (!reader.sound() || number + hole.size > sent_) return false;
    for (const std::uint64_t end = number + hole.size; number < end; ++number) {
      // It is lost only if something that was sent after it has arrived.
      Flight& missing = flight(number);
      const auto lead = static_cast<std::int32_t>(ack.echo_time - missing.stamp);
      if (missing.lost != 0 || lead * wire::tick <= reorder_allowance_) continue;
      missing.lost = 1;
      lost_from_ = lost_++ == 0 ? number : std::min(lost_from_, number);
    }
  }
  return true;
}

}  // namespace fanwire::link
