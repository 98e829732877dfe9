#include "feed/soup_client.hpp"

#include <fmt/core.h>

#include <utility>

namespace fanwire::feed {
namespace {

using soup::Type;

constexpr Instant heartbeat_period = std::chrono::seconds(1);
constexpr unsigned doublings_max = 5;
constexpr std::size_t reported_max = 16;

Session* resumable(Session* session) {
  const bool goes_on =
      session != nullptr && session->id.transport == Transport::mold && !session->has_ended();
  return goes_on ? session : nullptr;
}

std::string soup_name(const Session& session) {
  const mold::SessionName name = MoldFraming::name_of(session.id);
  return std::string(trimmed({name.data(), name.size()}));
}

}  // namespace

SoupClient::SoupClient(Stream& stream, SoupOptions options)
    : options_(std::move(options)),
      writer_(stream, options_.log),
      sessions_(stream.recovered()),
      logins_(stream.counter("soup_logins")),
      disconnects_(stream.counter("soup_disconnects")),
      session_(resumable(sessions_.latest_recovered())),
      input_(2 * soup::packet_bytes_max) {
  if (options_.credentials.username.size() > soup::username_bytes ||
      options_.credentials.password.size() > soup::password_bytes) {
    throw Error(fmt::format("a SoupBinTCP username has at most {} characters, and a password {}",
                            soup::username_bytes, soup::password_bytes));
  }
}

void SoupClient::on_timer(Instant now) {
  if (now < due()) return;
  if (state_ == State::waiting) {
    log_in(now);
  } else if (now >= heard_at_ + options_.timeout) {
    on_lost("the server is silent", now);
  } else {
    sent_at_ = now;
    std::array<std::byte, soup::header_bytes> heartbeat = {};
    soup::write_packet(heartbeat.data(), Type::client_heartbeat);
    if (output_.empty()) output_ = as_text(heartbeat);
  }
}

Instant SoupClient::due() const noexcept {
  if (state_ == State::waiting) return connect_at_;
  const Instant timeout = heard_at_ + options_.timeout;
  return state_ == State::receiving ? std::min(timeout, sent_at_ + heartbeat_period) : timeout;
}

void SoupClient::log_in(Instant now) {
  soup::Place place;
  if (session_ != nullptr) place = {soup_name(*session_), session_->next};
  output_ = soup::login_request({options_.credentials, place});
  state_ = State::logging_in;
  heard_at_ = sent_at_ = now;
}

void SoupClient::on_received(std::size_t size, Instant now) {
  heard_at_ = now;
  Bytes bytes(input_.data(), filled_ + size);
  while (is_connected()) {
    if (state_ == State::receiving && !succeeded(write_messages(bytes), now)) break;
    soup::Packet packet;
    const soup::Framing framing = soup::take_packet(bytes, packet);
    if (framing == soup::Framing::partial) break;
    framing == soup::Framing::whole ? on_packet(packet, now) : on_malformed(now);
  }
  filled_ = is_connected() ? bytes.size() : 0;
  std::memmove(input_.data(), bytes.data(), filled_);
}

/// The hot path. Takes the sequenced messages that `bytes` starts with.
Status SoupClient::write_messages(Bytes& bytes) {
  Session& session = *session_;
  const std::uint64_t first = session.next;
  Status status = Status::ok;
  {
    Batch batch = writer_.stream().batch();
    soup::Packet packet;
    for (Bytes rest = bytes; soup::take_packet(rest, packet) == soup::Framing::whole &&
                             packet.type == Type::sequenced_data;
         bytes = rest, ++number_) {
      if (number_ < session.next) [[unlikely]] {
        writer_.tally().duplicates.add();
        continue;
      }
      status = writer_.write_itch(batch, packet.payload);
      if (status != Status::ok) [[unlikely]] {
        break;
      }
      ++session.next;
    }
  }
  if (session.next == first) return status;
  writer_.tally().messages.add(session.next - first);
  failures_ = 0;
  reported_.clear();
  return status == Status::ok ? writer_.note_end(session, options_.on_session_end) : status;
}

void SoupClient::on_packet(const soup::Packet& packet, Instant now) {
  const bool is_in = state_ == State::receiving;
  if (packet.type == Type::debug || packet.type == Type::unsequenced_data) return;
  if (packet.type == Type::server_heartbeat) {
    if (is_in) failures_ = 0;
  } else if (packet.type == Type::end_of_session && is_in) {
    Session& session = *session_;
    session.end = session.next;
    if (!succeeded(writer_.note_end(session, options_.on_session_end), now)) return;
    session_ = nullptr;
    on_lost(session.name + " has ended", now);
  } else if (packet.type == Type::login_rejected && !is_in && packet.payload.size() == 1) {
    on_rejected(static_cast<soup::Rejection>(packet.payload[0]), now);
  } else if (packet.type == Type::login_accepted && !is_in) {
    const std::optional<soup::Place> place = soup::parse_login_accepted(packet.payload);
    const bool is_sound = place && static_cast<std::int64_t>(place->number) > 0;
    is_sound ? on_accepted(*place, now) : on_malformed(now);
  } else {
    on_malformed(now);
  }
}

void SoupClient::on_accepted(const soup::Place& place, Instant now) {
  const mold::SessionName name = mold::session_name(place.session);
  const SessionId id = MoldFraming::session_at(std::as_bytes(std::span(name)).data());
  // MoldUDP64 may have brought the same session with other padding.
  const bool is_as_asked = session_ != nullptr && soup_name(*session_) == place.session;
  Session& session = is_as_asked ? *session_ : sessions_.find({.session = id});
  const Session* const asked = std::exchange(session_, &session);
  // What was asked for may have been a number of another session, or the start of a known one.
  const bool is_misplaced = asked == nullptr ? place.number < session.next
                                             : asked != &session && place.number != session.next;
  if (is_misplaced) {
    on_lost("the server is in " + session.name, now);
    return;
  }
  if (session.first == 0) session.first = 1;
  if (!succeeded(writer_.resume(session), now)) return;
  logins_.add();
  report(fmt::format("logged in to {} at message {}", session.name, place.number));
  if (place.number > session.next) {
    // A server may hang up at each of its holes.
    if (!succeeded(writer_.skip_to(session, place.number), now)) return;
    if (!succeeded(writer_.note_end(session, options_.on_session_end), now)) return;
    failures_ = 0;
  }
  number_ = place.number;
  state_ = State::receiving;
  if (options_.on_session_start && !session.has_ended())
    options_.on_session_start(session.name, session.next);
}

void SoupClient::on_rejected(soup::Rejection reason, Instant now) {
  if (reason != soup::Rejection::no_such_session) {
    failures_ = doublings_max;
    on_lost("the login was rejected: check the username and password", now);
  } else if (const Session* const session = std::exchange(session_, nullptr)) {
    on_lost(fmt::format("the server does not have {}{}", session->name,
                        session->has_ended()
                            ? ""
                            : fmt::format(", so any messages from {} on are lost", session->next)),
            now);
  } else {
    on_lost("the server has no session", now);
  }
}

void SoupClient::on_malformed(Instant now) {
  writer_.tally().malformed.add();
  on_lost("the server sent a malformed packet", now);
}

/// The server keeps what the journal refuses, so hanging up loses nothing.
bool SoupClient::succeeded(Status status, Instant now) {
  if (status == Status::ok) return true;
  on_lost(describe_refusal(session_->name, session_->next, status), now);
  return false;
}

void SoupClient::on_lost(std::string_view reason, Instant now) {
  if (state_ == State::receiving) disconnects_.add();
  report(fmt::format("{}; connecting again", reason));
  state_ = State::waiting;
  connect_at_ = now + options_.retry_wait * (1 << failures_);
  failures_ = std::min(failures_ + 1, doublings_max);
  filled_ = 0;
  output_.clear();
}

/// A server that stays down, or has ended, costs the log each of its lines once.
void SoupClient::report(std::string_view event) {
  if (reported_.size() >= reported_max) reported_.clear();
  if (!reported_.emplace(event).second) return;
  writer_.tally().noise.write(
      [&] { return fmt::format("soup://{}: {}", port::to_string(options_.server), event); });
}

}  // namespace fanwire::feed
