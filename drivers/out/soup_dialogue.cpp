#include "out/soup_dialogue.hpp"

namespace fanwire::out {

namespace soup = feed::soup;

bool SoupDialogue::expects(soup::Type type, std::size_t payload_bytes) const noexcept {
  switch (type) {
    case soup::Type::debug:
      return true;
    case soup::Type::login_request:
      return state_ == State::awaiting_login;
    case soup::Type::unsequenced_data:
      return state_ == State::has_login;
    case soup::Type::client_heartbeat:
    case soup::Type::logout_request:
      return payload_bytes == 0;
    default:
      return false;
  }
}

void SoupDialogue::take(const soup::Packet& packet) {
  if (packet.type == soup::Type::logout_request) return end(State::left);
  if (packet.type != soup::Type::login_request) return;
  std::optional<soup::Login> login = soup::parse_login_request(packet.payload);
  if (!login) return end(State::malformed);
  login_ = std::move(*login);
  state_ = State::has_login;
}

void SoupDialogue::on_bytes(Bytes bytes, Instant now) {
  if (is_over()) return;
  partial_ += as_text(bytes);
  Bytes rest = as_bytes(partial_);
  while (!is_over()) {
    // By its header, so that another protocol's first bytes are not taken for a length to wait for.
    if (rest.size() >= soup::header_bytes &&
        !expects(static_cast<soup::Type>(rest[feed::length_bytes]),
                 std::size_t{feed::load_big16(rest.data())} - 1)) {
      return end(State::malformed);
    }
    soup::Packet packet;
    const soup::Framing framing = soup::take_packet(rest, packet);
    if (framing == soup::Framing::malformed) return end(State::malformed);
    if (framing == soup::Framing::partial) break;
    take(packet);
  }
  partial_.erase(0, partial_.size() - rest.size());
  if (state_ == State::has_login) deadline_ = now + silence_max_;
}

}  // namespace fanwire::out
