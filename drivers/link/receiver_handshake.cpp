// How a receiver's connection begins, and why it may not.
#include <fmt/core.h>

#include <bit>

#include "link/handshake.hpp"
#include "link/receiver.hpp"

namespace fanwire::link {
namespace {

using namespace std::chrono_literals;

constexpr Duration first_retry = 25ms;  // It doubles twice.
constexpr Duration rejection_patience = 200ms;
constexpr Duration reset_patience = 75ms;  // Time for two requests for a heartbeat.

ReceiverOptions within_limits(ReceiverOptions options) {
  options.datagram_bytes_max =
      std::clamp(options.datagram_bytes_max, datagram_bytes_min, datagram_bytes_limit);
  options.heartbeat_interval = std::clamp<Duration>(options.heartbeat_interval, 10ms, 60s);
  return options;
}

/// Enough for a gigabit a second, as far as the options allow.
std::size_t window_for(Duration round_trip, const ReceiverOptions& options) {
  constexpr Duration datagram_time = 12us;
  const std::size_t on_path = std::bit_ceil(static_cast<std::size_t>(round_trip / datagram_time));
  return std::min(std::max(on_path, wire::usual_window_datagrams), options.window_datagrams);
}

std::optional<End> explain(const wire::Header& header, Bytes body, const std::string& peer) {
  if (header.version != version) {
    return End{End::Cause::other_version,
               fmt::format("{} speaks version {} of the link protocol, and this is version {}",
                           peer, header.version, version)};
  }
  wire::Rejection rejection{};
  wire::Reader{body}(rejection);
  switch (rejection) {
    case wire::Rejection::wrong_secret:
      return End{End::Cause::wrong_secret,
                 fmt::format("wrong secret: {} has a different one; give both the same "
                             "--secret-file",
                             peer)};
    case wire::Rejection::secret_needed:
      return End{End::Cause::secret_needed,
                 fmt::format("{} needs a secret, and none was given; use --secret-file", peer)};
    case wire::Rejection::secret_unwanted:
      return End{End::Cause::secret_unwanted,
                 fmt::format("a secret was given, but {} has none, so it cannot be trusted; give "
                             "both the same --secret-file, or neither",
                             peer)};
    default:
      return std::nullopt;
  }
}

}  // namespace

Receiver::Receiver(port::Endpoint sender, const Ask& first, const ReceiverOptions& options,
                   const Key& seed, Instant now)
    : peer_(sender),
      options_(within_limits(options)),
      window_(window_for({}, options_), options_.datagram_bytes_max),
      handshake_at_(now),
      started_at_(now),
      heard_at_(now),
      told_limit_(window_.limit()) {
  asks_.add(first);
  std::memcpy(&id_, handshake::derive(seed, "id").data(), sizeof id_);
  if (options_.secret) handshake::make_key_pair(seed, public_key_, private_key_);
}

void Receiver::send_handshake(Instant now, Outbox& out) {
  const bool sent =
      stage_ == Stage::hello
          ? handshake::send(wire::hello, id_,
                            wire::Hello{static_cast<std::uint64_t>((now - started_at_).count())},
                            options_.secret, peer_, out)
          : handshake::send_bytes(wire::open, id_, as_bytes(open_body_), options_.secret, peer_,
                                  out);
  if (sent) handshake_at_ = now + first_retry * (1 << std::min(handshakes_++, 2U));
}

bool Receiver::on_handshake(Bytes datagram, Instant now) {
  const wire::Header header = *wire::read_header(datagram);
  if (header.type() == wire::reject) {
    if (stage_ != Stage::hello) return false;
    std::optional<End> end =
        explain(header, datagram.subspan(wire::header_bytes), port::to_string(peer_));
    if (!end) return false;
    rejection_ = std::move(end);
    rejection_holds_at_ = std::min(rejection_holds_at_, now + rejection_patience);
    return true;
  }
  const std::optional<Bytes> body = handshake::body_of(datagram, options_.secret);
  if (!body) return false;
  if (header.type() == wire::cookie) return stage_ != Stage::hello || on_cookie(*body, now);

  std::uint64_t number = 0;
  wire::Reader reader(*body);
  reader(number);
  if (header.type() != wire::reset || !reader.finished()) return false;
  if (stage_ == Stage::connected && number >= resets_from_ && number < cipher_.sealed()) {
    // Any host with the secret makes one for whoever shows it this id, so the sender has its say.
    rejection_ = {
        End::Cause::forgotten,
        port::to_string(peer_) + " no longer knows the connection; it may have restarted"};
    rejection_holds_at_ = std::min(rejection_holds_at_, now + round_trip_ + reset_patience);
  }
  return true;
}

bool Receiver::on_cookie(Bytes body, Instant now) {
  wire::Cookie cookie;
  wire::Reader reader(body);
  reader(cookie);
  const Duration elapsed = now - started_at_;
  if (!reader.finished() || cookie.echo > static_cast<std::uint64_t>(elapsed.count())) return false;
  std::optional<SessionKeys> keys;
  if (options_.secret) {
    keys = handshake::agree(handshake::Side::receiver, *options_.secret, public_key_, private_key_,
                            cookie.public_key, cookie.ticket);
    if (!keys) return false;
    keys->aes = options_.takes_aes && cookie.has_aes && has_aes();
    private_key_ = {};
  }
  cipher_ = Cipher(id_, keys);
  round_trip_ = elapsed - Duration(cookie.echo);
  if (const std::size_t wanted = window_for(round_trip_, options_); wanted > window_.size()) {
    window_ = Window(wanted, options_.datagram_bytes_max);
    told_limit_ = window_.limit();
  }

  wire::SmallBody room;
  wire::Writer writer(room.data());
  writer(wire::Open{cookie.ticket, handshake::to_wire(public_key_),
                    static_cast<std::uint16_t>(options_.datagram_bytes_max),
                    static_cast<std::uint16_t>(window_.size()),
                    static_cast<std::uint16_t>(options_.heartbeat_interval / 1ms),
                    keys && keys->aes});
  open_body_ = as_text(writer.written());
  stage_ = Stage::open;
  heard_at_ = handshake_at_ = now;
  handshakes_ = 0;
  overrule_rejection();
  return true;
}

void Receiver::overrule_rejection() noexcept {
  rejection_.reset();
  rejection_holds_at_ = never;
}

Instant Receiver::give_up_at() const noexcept {
  if (rejection_) return std::max(rejection_holds_at_, grace_until_);
  const Duration timeout =
      stage_ == Stage::connected ? options_.silence_timeout : options_.connect_timeout;
  return std::max(heard_at_ + std::min<Duration>(timeout, 24h * 365), grace_until_);
}

void Receiver::give_up() {
  if (rejection_) return fail(*rejection_);
  const std::string peer = port::to_string(peer_);
  const auto seconds = [](Duration time) { return std::chrono::duration<double>(time).count(); };
  if (stage_ == Stage::connected) {
    fail({End::Cause::silent,
          fmt::format("{} has been silent for {:g} s", peer, seconds(options_.silence_timeout))});
  } else if (stage_ == Stage::open) {
    fail({End::Cause::unreachable,
          fmt::format("{} answered, but did not take the connection within {:g} s", peer,
                      seconds(options_.connect_timeout))});
  } else {
    fail({End::Cause::unreachable,
          fmt::format("{} is unreachable: no answer in {:g} s. Check that fanwire listens there, "
                      "and that UDP gets through",
                      peer, seconds(options_.connect_timeout))});
  }
}

}  // namespace fanwire::link
