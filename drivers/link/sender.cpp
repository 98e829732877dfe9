// A sender's data: packing it, sending it, and making it again.
#include "link/sender.hpp"

#include <bit>

#include "link/codec.hpp"
#include "link/wire.hpp"

namespace fanwire::link {
namespace {

using namespace std::chrono_literals;

// One call sends no more than these, so that other senders have their turn.
constexpr std::size_t pump_datagrams_max = 128;
constexpr std::size_t repair_datagrams_max = 32;

constexpr std::size_t unasked_datagrams_max = 128;
constexpr std::size_t ledger_tokens_per_datagram = 8;

std::size_t window_of(std::size_t datagrams) {
  return std::bit_floor(std::clamp<std::size_t>(datagrams, 1, window_datagrams_max));
}

std::size_t datagram_bytes_of(const Admission& admission, const SenderOptions& options) {
  return std::clamp(std::min(admission.datagram_bytes, options.datagram_bytes_max),
                    datagram_bytes_min, datagram_bytes_limit);
}

}  // namespace

Sender::Sender(const Admission& admission, const SenderOptions& options, Instant now)
    : sent_keys_(options.key_memory_bytes),
      ledger_(window_of(std::min(options.window_datagrams, wire::usual_window_datagrams)) *
              ledger_tokens_per_datagram),
      id_(admission.id),
      peer_(admission.peer),
      options_(options),
      cipher_(admission.id, admission.keys),
      congestion_(datagram_bytes_of(admission, options), admission.round_trip, now),
      body_bytes_(datagram_bytes_of(admission, options) - cipher_.overhead()),
      open_body_(body_bytes_ + items::slack_bytes),
      flights_max_(window_of(std::min(options.window_datagrams, admission.window_datagrams))),
      flights_(std::min(flights_max_, wire::usual_window_datagrams)),
      limit_(flights_.size()),
      stamp_(static_cast<std::uint32_t>(now / wire::tick)),
      heartbeat_interval_(admission.heartbeat_interval),
      heartbeat_sent_at_(now),
      data_sent_at_(now),
      flushed_at_(now),
      heard_at_(now),
      standing_(encode(Notice(Standing{}))) {}

std::optional<Ask> Sender::next_ask() {
  if (finishing_) return std::nullopt;
  try {
    return asks_.next();
  } catch (const Error& error) {
    enqueue(End{End::Cause::refused, error.what()});
    return std::nullopt;
  }
}

void Sender::add(const Notice& notice, Instant now, Outbox& out) {
  if (const auto* progress = std::get_if<Progress>(&notice)) {
    progress_ = *progress;
    progress_at_ = counters_.messages;
  } else if (std::holds_alternative<Standing>(notice)) {
    std::string standing = encode(notice);
    heartbeat_owed_ |= standing != standing_;
    standing_ = std::move(standing);
  } else if (!finishing_) {
    enqueue(notice);
    if (backlog_ == 1) pump(nullptr, now, out);
  }
}

void Sender::enqueue(const Notice& notice) {
  std::string body = encode(notice);
  if (body.size() > notice_bytes_max) {
    return enqueue(End{End::Cause::refused, "the answer is too long to send"});
  }
  if (backlog_++ == 0) unsent_ = ledger_.end();
  ledger_.add_notice(std::move(body));
  progress_at_ = ~0ULL;
  if (const auto* end = std::get_if<End>(&notice)) {
    finishing_ = true;
    finish_ = *end;
  }
}

bool Sender::open_afresh(Instant now) noexcept {
  if (finishing_ || lost_ != 0 || !may_open(now)) return false;
  open(ledger_.end());
  return true;
}

void Sender::open(const Ledger::Place& first) noexcept {
  flight(sent_) = {first.previous, first.token, first.offset, 0, first.in_run & 0x3FFFU, 0, 0, 0};
  packer_.start(&open_body_[wire::data_head_bytes], &open_body_[body_bytes_]);
  open_ = true;
}

void Sender::add_slowly(const Message& message, Instant now, Outbox& out) {
  if (finishing_) return;
  if (backlog_++ == 0) unsent_ = ledger_.end();
  if (sent_keys_.contains(message.key_id)) {
    ledger_.add(message.sequence);
  } else {
    sent_keys_.insert(message.key_id);
    ledger_.add_token(message.sequence, true);
  }
  if (backlog_ == 1) pump(&message, now, out);
}

void Sender::pump(const Message* at_hand, Instant now, Outbox& out) {
  for (std::size_t turn = 0; backlog_ != 0 && turn < pump_datagrams_max; ++turn) {
    if (open_ && packer_.room() == 0 && !seal_open(now, out)) return;
    if (!open_) {
      if (lost_ != 0) repair(now, out);
      if (ended_ || !may_open(now)) return;
      open(unsent_);
    }
    const std::optional<std::size_t> packed = fill(packer_, unsent_, backlog_, at_hand);
    if (!packed) return give_up_reading(out);
    backlog_ -= *packed;
    if (backlog_ != 0) packer_.pad();
  }
}

std::optional<std::size_t> Sender::fill(items::Packer& packer, Ledger::Place& place,
                                        std::size_t items_max, const Message* at_hand) {
  std::span<const Message> read(at_hand, at_hand != nullptr ? 1 : 0);
  std::size_t packed = 0;
  for (; packed < items_max; ++packed) {
    const Ledger::Entry entry = ledger_.read(place);
    if (entry.notice != nullptr) {
      if (!packer.put_notice(as_bytes(*entry.notice), place.offset)) break;
    } else {
      if (read.empty() || read.front().sequence != entry.sequence) {
        const auto room =
            std::span(read_).first(std::min({entry.run, items_max - packed, read_.size()}));
        read = room.first(source_ != nullptr ? source_->read(entry.sequence, room) : 0);
        if (read.empty()) return std::nullopt;
      }
      if (!packer.put(read.front(), entry.key_text, place.offset)) break;
      read = read.subspan(1);
    }
    ledger_.pass(place, entry);
  }
  return packed;
}

void Sender::give_up_reading(Outbox& out) {
  abort({End::Cause::unavailable, "the journal no longer holds a message that was on its way"},
        out);
}

bool Sender::seal_open(Instant now, Outbox& out) {
  if (out.claim() == nullptr) return false;
  flight(sent_).pieces = packer_.pieces() & 0xFFF;
  unasked_bytes_ += packer_.size();
  const bool wants_ack =
      ++unasked_datagrams_ >= std::min(flights_.size() / 4, unasked_datagrams_max) ||
      unasked_bytes_ >= congestion_.window_bytes() / 4;
  send_data(sent_++, packer_, open_body_.data(), wants_ack, now, out);
  ++counters_.datagrams;
  packer_ = {};
  open_ = false;
  return true;
}

void Sender::send_data(std::uint64_t number, const items::Packer& packer, std::byte* body,
                       bool wants_ack, Instant now, Outbox& out) {
  const std::size_t size = wire::data_head_bytes + packer.size();
  const wire::Data head{{wants_ack, next_stamp(now), count_sent(size, now)},
                        number,
                        static_cast<std::uint16_t>(packer.carried())};
  wire::Writer{body}(head);
  out.commit(cipher_.seal(wire::data, {body, size}, out.claim()), peer_);
  flight(number).stamp = head.stamp.time;
  data_sent_at_ = now;
  unanswered_ = 0;
  if (wants_ack) unasked_bytes_ = unasked_datagrams_ = 0;
}

std::uint32_t Sender::count_sent(std::size_t body_bytes, Instant now) noexcept {
  counters_.bytes += body_bytes + cipher_.overhead();
  return congestion_.on_sent(body_bytes + cipher_.overhead(), now);
}

std::uint32_t Sender::next_stamp(Instant now) noexcept {
  const auto time = static_cast<std::uint32_t>(now / wire::tick);
  return stamp_ = static_cast<std::int32_t>(time - stamp_) > 0 ? time : stamp_ + 1;
}

void Sender::repair(Instant now, Outbox& out) {
  const Duration cost(
      static_cast<std::int64_t>(1e9 / std::max(options_.repairs_per_second_max, 1.0)));
  for (std::size_t turn = 0; lost_ != 0 && turn < repair_datagrams_max; ++turn) {
    if (!congestion_.allows(now) || now < repair_at_ || out.claim() == nullptr) return;
    lost_from_ = std::max(lost_from_, acknowledged_);
    while (flight(lost_from_).lost == 0) ++lost_from_;
    Flight& lost = flight(lost_from_);

    std::array<std::byte, datagram_bytes_limit + items::slack_bytes> body;
    items::Packer packer;
    packer.start(&body[wire::data_head_bytes], &body[body_bytes_]);
    Ledger::Place place = lost.place();
    if (!fill(packer, place, lost.pieces, nullptr)) return give_up_reading(out);
    if (packer.room() < items::head_bytes_max) packer.pad();
    lost.lost = 0;
    if (lost.repairs < repairs_before_probing) ++lost.repairs;
    send_data(lost_from_, packer, body.data(), --lost_ == 0, now, out);
    ++counters_.repairs;

    // An idle cap saves up for one turn's worth.
    repair_at_ = std::max(repair_at_, now - static_cast<int>(repair_datagrams_max) * cost) + cost;
    if (lost_ != 0 && repair_at_ > now) ++counters_.repairs_capped;
  }
}

void Sender::flush(Instant now, Outbox& out) {
  flushed_at_ = now;
  if (ended_) return;
  if (now - heard_at_ >= options_.silence_timeout) {
    return abort({End::Cause::silent, "nothing was heard from the receiver for too long"}, out);
  }
  if (lost_ != 0) repair(now, out);
  if (backlog_ != 0) pump(nullptr, now, out);
  if (open_) seal_open(now, out);
  if (!ended_ && heartbeat_due(now)) send_heartbeat(now, out);
}

Instant Sender::next_deadline() const noexcept {
  if (ended_) return never;
  if (open_) return flushed_at_;
  Instant deadline = std::min(heartbeat_at(), heard_at_ + options_.silence_timeout);
  if (congestion_.window_full()) return deadline;
  const Instant paced = congestion_.resume_at();
  if (lost_ != 0) deadline = std::min(deadline, std::max(paced, repair_at_));
  if (sent_ < limit_ && (backlog_ != 0 || paced > flushed_at_))
    deadline = std::min(deadline, paced);
  return deadline;
}

// On a short path a full window means a receiver that lags, which more memory would not help.
void Sender::widen_if_filled() {
  constexpr Duration long_path = 8ms;
  constexpr std::size_t tokens_per_full_datagram = 32;
  if (congestion_.least_round_trip() < long_path) return;
  if (ledger_.crowded()) ledger_.widen(flights_max_ * tokens_per_full_datagram);
  if (sent_ - acknowledged_ <= flights_.size() / 2 || flights_.size() == flights_max_) return;
  std::vector<Flight> wider(2 * flights_.size());
  for (std::uint64_t number = acknowledged_; number != sent_ + (open_ ? 1 : 0); ++number) {
    wider[number & (wider.size() - 1)] = flight(number);
  }
  flights_ = std::move(wider);
}

void Sender::abort(const End& end, Outbox& out) {
  if (ended_) return;
  const std::string body = encode_briefly(end);
  for (int copy = 0; copy < 2 && out.claim() != nullptr; ++copy) {
    out.commit(cipher_.seal(wire::close, as_bytes(body), out.claim()), peer_);
  }
  stop(end);
}

void Sender::stop(End end) {
  ended_ = std::move(end);
  finishing_ = true;
  open_ = false;
  packer_ = {};
  backlog_ = lost_ = 0;
}

std::optional<Ledger::Place> Sender::oldest() const noexcept {
  if (acknowledged_ != sent_ || open_) return flight(acknowledged_).place();
  return backlog_ != 0 ? std::optional(unsent_) : std::nullopt;
}

std::optional<Sequence> Sender::unacknowledged_from() const noexcept {
  std::optional<Ledger::Place> place = oldest();
  if (!place) return std::nullopt;
  return ledger_.next_sequence(*place);
}

std::size_t Sender::memory_bytes() const noexcept {
  return sizeof *this + sent_keys_.memory_bytes() + ledger_.memory_bytes() + open_body_.size() +
         flights_.size() * sizeof(Flight);
}

}  // namespace fanwire::link
