// A receiver's data, heartbeats and acknowledgements.
#include "link/receiver.hpp"

#include <fmt/core.h>

#include "link/codec.hpp"
#include "link/wire.hpp"

namespace fanwire::link {
namespace {

using namespace std::chrono_literals;

constexpr Duration keep_alive_interval = 500ms;
constexpr Duration ping_interval = 25ms;
/// At 30% loss, chance would drop so many in a row once in 30 billion tries.
constexpr unsigned probes_missed_max = 20;
/// A caller that is later than this was stopped, and the sender may well have spoken meanwhile.
constexpr Duration lateness_max = 50ms;

}  // namespace

void Receiver::on_packet(Bytes datagram, Instant now) {
  if (ended_ || failure_) return;
  const auto header = wire::read_header(datagram);
  if (!header || header->id != id_) {
    ++counters_.garbage;
    return;
  }
  if (header->type() < wire::data || stage_ == Stage::hello) {
    if (!on_handshake(datagram, now)) ++counters_.garbage;
    return;
  }
  const Cipher::Opened opened = cipher_.open(datagram, window_.spare());
  if (opened.verdict == Cipher::Verdict::repeat) {
    ++counters_.repeats;
    return;
  }

  bool sound = false;
  if (opened.type == wire::data) {
    sound = on_data(opened.body, now);
  } else if (opened.type == wire::heartbeat) {
    sound = on_heartbeat(opened.body, opened.newest, datagram.size(), now);
  } else if (opened.type == wire::close) {
    if (std::optional<End> end = decode_as<End>(opened.body)) {
      close_sent_ = true;
      return fail(std::move(*end));
    }
  }
  if (!sound) {
    ++counters_.garbage;
    return;
  }

  wire::Stamp stamp;
  wire::Reader{opened.body}(stamp);
  if (opened.newest) {
    echo_stamp_ = stamp.time;
    echo_bytes_ = stamp.sent_bytes;
    echo_at_ = now;
    overrule_rejection();
  }
  if (stamp.wants_ack) ack_due_ = now;
  counters_.bytes += datagram.size();
  heard_at_ = now;
  if (probe_bytes_ != 0 && datagram.size() >= probe_bytes_) {
    path_proven_ = true;
    probes_missed_ = 0;
  }
  if (stage_ == Stage::open) {
    stage_ = Stage::connected;
    resets_from_ = cipher_.sealed();
    acked_at_ = now;
  }
}

bool Receiver::on_data(Bytes body, Instant now) {
  static_assert(items_offset == wire::data_head_bytes);
  wire::Data head;
  wire::Reader reader(body);
  reader(head);
  if (!reader.sound() || head.number >= window_.limit()) return false;
  ack_due_ = std::min(ack_due_, now + wire::ack_delay);
  if (!window_.keep(head.number, body.size() - items_offset, head.carried)) {
    ++needless_repairs_;
    ++counters_.repeats;
    return true;
  }
  learn_sent(head.number, now);
  sent_ = std::max(sent_, head.number + 1);
  ++counters_.datagrams;
  starved_since_ = never;
  return true;
}

void Receiver::learn_sent(std::uint64_t sent, Instant now) noexcept {
  if (sent <= sent_) return;
  counters_.missed += sent - std::exchange(sent_, sent);
  ack_due_ = now;
}

bool Receiver::on_heartbeat(Bytes body, bool newest, std::size_t datagram_bytes, Instant now) {
  wire::Heartbeat heartbeat;
  wire::Reader reader(body);
  reader(heartbeat);
  if (!reader.sound() || heartbeat.sent > window_.limit()) return false;
  ++counters_.heartbeats;
  asks_.on_receipt(heartbeat.asks);
  learn_sent(heartbeat.sent, now);
  if (heartbeat.probe_bytes != 0) on_probe(heartbeat.probe_bytes, datagram_bytes);
  if (!newest) return true;

  if (heartbeat.standing != standing_bytes_) {
    std::optional<Standing> standing = decode_as<Standing>(as_bytes(heartbeat.standing));
    if (!standing) return false;
    standing_bytes_ = heartbeat.standing;
    standing_changed_ |= *standing != standing_;
    news_ |= standing_changed_;
    standing_ = std::move(*standing);
  }
  if (window_.received() < sent_) starved_since_ = std::min(starved_since_, now);
  last_seq_ = heartbeat.last_seq;
  if (heartbeat.bookmark) {
    progress_ = {*heartbeat.bookmark, heartbeat.last_seq};
    progress_after_ = heartbeat.sent;
  }
  return true;
}

void Receiver::on_probe(std::size_t probe_bytes, std::size_t datagram_bytes) {
  probe_bytes_ = probe_bytes;
  if (datagram_bytes >= probe_bytes || ++probes_missed_ <= probes_missed_max) return;
  fail({End::Cause::large_datagrams,
        fmt::format("the path from {} drops large datagrams: heartbeats arrive, but none of {} "
                    "bytes does. Check that its MTU is {} or more all the way",
                    port::to_string(peer_), probe_bytes, probe_bytes + 28)});
}

std::optional<Notice> Receiver::next_news() {
  if (std::exchange(standing_changed_, false)) {
    news_ = failure_.has_value();
    return standing_;
  }
  if (progress_ready()) {
    progress_after_ = ~0ULL;
    return progress_;
  }
  // What has arrived comes first, and may hold the sender's own End.
  if (window_.ready()) return std::nullopt;
  return failure_;
}

End Receiver::malformed() {
  failure_ = {End::Cause::violation, port::to_string(peer_) + " sent malformed data"};
  return *failure_;
}

void Receiver::fail(End end) {
  failure_ = std::move(end);
  news_ = true;
}

Instant Receiver::ack_at() const noexcept {
  // A window that has opened matters once the sender may be near its old end.
  if (window_.limit() - told_limit_ > window_.size() / 4 &&
      sent_ + window_.size() / 2 >= told_limit_) {
    return Instant::zero();
  }
  const Duration ping_wait = std::max(ping_interval, (acked_at_ - heard_at_) / 8);
  return std::min(
      {ack_due_, acked_at_ + keep_alive_interval, std::max(overdue_at(), acked_at_ + ping_wait)});
}

Instant Receiver::of_use_until() const noexcept {
  const Instant heard_until = heard_at_ + 2 * round_trip_;
  // A repair takes a round trip, and can be lost too.
  return starved_since_ == never ? heard_until
                                 : std::min(heard_until, starved_since_ + 4 * round_trip_);
}

std::string_view Receiver::complaint(Instant now, Duration failover) const noexcept {
  if (now - heard_at_ >= failover) return "has gone silent";
  return "sends heartbeats, but its data does not arrive, as on a path that drops large datagrams";
}

Instant Receiver::overdue_at() const noexcept {
  return rejection_ ? heard_at_ : heard_at_ + options_.heartbeat_interval * 3 / 2;
}

void Receiver::send_ack(Instant now, Outbox& out) {
  const std::uint64_t received = window_.received();
  wire::SmallBody room;
  wire::Writer writer(room.data());
  writer(wire::Ack{.wants_heartbeat = now >= overdue_at(),
                   .probe_arrived = path_proven_,
                   .echo_time = echo_stamp_,
                   .echo_bytes = echo_bytes_,
                   .held_us = static_cast<std::uint32_t>((now - echo_at_) / 1us),
                   .received_bytes = static_cast<std::uint32_t>(counters_.bytes),
                   .needless_repairs = needless_repairs_,
                   .received = received,
                   .room = static_cast<std::uint16_t>(window_.limit() - received)});
  std::size_t holes = 0;
  for (std::uint64_t number = received; holes < wire::holes_max; ++holes) {
    wire::Hole hole;
    for (; number < sent_ && window_.has(number); ++number) ++hole.after;
    for (; number < sent_ && !window_.has(number); ++number) ++hole.size;
    if (hole.size == 0) break;
    writer(hole);
  }
  if (!send(wire::ack, writer.written(), out)) return;
  ++counters_.acks;
  counters_.naks += holes != 0 ? 1 : 0;
  ack_due_ = never;
  acked_at_ = now;
  told_limit_ = window_.limit();
}

bool Receiver::send(std::uint8_t type, Bytes body, Outbox& out) {
  if (out.claim() == nullptr) return false;
  out.commit(cipher_.seal(type, body, out.claim()), peer_);
  return true;
}

void Receiver::flush(Instant now, Outbox& out) {
  if (!ended_ && !failure_ && now >= give_up_at()) {
    if (now - lateness_max > promised_at_ && grace_until_ <= heard_at_) {
      grace_until_ = now + round_trip_ + 4 * ping_interval;
    } else {
      give_up();
    }
  }
  if (ended_ || failure_) {
    if (stage_ == Stage::hello || std::exchange(close_sent_, true)) return;
    const std::string body = encode_briefly(failure_.value_or(End{}));
    for (int copy = 0; copy < 2; ++copy) send(wire::close, as_bytes(body), out);
    return;
  }

  if (stage_ != Stage::connected && now >= handshake_at_) send_handshake(now, out);
  if (stage_ != Stage::hello) {
    const Duration patience = round_trip_ * 3 / 2 + 10ms + (now - heard_at_) / 4;
    asks_.send_due(now, patience, [&](std::uint64_t number, Bytes bytes) {
      wire::SmallBody room;
      wire::Writer writer(room.data());
      writer(number);
      writer.raw(bytes);
      return send(wire::ask, writer.written(), out);
    });
  }
  if (stage_ == Stage::connected && now >= ack_at()) send_ack(now, out);
  promised_at_ = next_deadline();
}

Instant Receiver::next_deadline() const noexcept {
  if (ended_ || failure_) return close_sent_ || stage_ == Stage::hello ? never : Instant::zero();
  return std::min({give_up_at(), stage_ == Stage::connected ? ack_at() : handshake_at_,
                   stage_ == Stage::hello ? never : asks_.deadline()});
}

}  // namespace fanwire::link
