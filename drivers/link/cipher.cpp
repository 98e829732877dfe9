#include "link/cipher.hpp"

#include "link/wire.hpp"

namespace fanwire::link {

using wire::session_header_bytes;
using wire::tag_bytes;
static_assert(tag_bytes == Aead::tag_bytes);

Cipher::Cipher(ConnectionId id, const std::optional<SessionKeys>& keys) : id_(id) {
  if (keys) keys_ = {{keys->send, keys->aes}, {keys->receive, keys->aes}};
}

std::size_t Cipher::overhead() const noexcept {
  return session_header_bytes + (keys_ ? tag_bytes : 0);
}

std::size_t Cipher::seal(std::uint8_t type, Bytes body, std::byte* datagram) noexcept {
  const std::uint64_t number = sealed_++;
  wire::Writer writer(datagram);
  writer(wire::make_header(type, keys_.has_value(), id_), number);
  if (keys_) {
    keys_->send.seal(number, writer.written(), body, datagram + session_header_bytes);
  } else {
    writer.raw(body);
  }
  return body.size() + overhead();
}

Cipher::Opened Cipher::open(Bytes datagram, std::span<std::byte> room) noexcept {
  wire::Header header;
  std::uint64_t number = 0;
  wire::Reader{datagram}(header, number);
  if (datagram.size() <= overhead() || datagram.size() - overhead() > room.size() ||
      header.mark != wire::magic || header.version != version || header.id != id_ ||
      header.is_protected() != keys_.has_value() || header.type() < wire::data ||
      number > opened_end_ + (std::uint64_t{1} << 32)) {
    return {};
  }
  const std::span body = room.first(datagram.size() - overhead());
  const Bytes rest = datagram.subspan(session_header_bytes);
  if (!keys_) {
    std::memcpy(body.data(), rest.data(), body.size());
  } else if (!keys_->receive.open(number, datagram.first(session_header_bytes), rest,
                                  body.data())) {
    return {};
  }

  const bool newest = number >= opened_end_;
  if (newest) {
    for (std::uint64_t skipped = opened_end_; skipped < std::min(number, opened_end_ + memory);
         ++skipped) {
      opened_[skipped % memory] = false;
    }
    opened_end_ = number + 1;
  } else if (opened_end_ - number > memory || opened_[number % memory]) {
    return {.verdict = Verdict::repeat};
  }
  opened_[number % memory] = true;
  return {Verdict::good, header.type(), newest, body};
}

}  // namespace fanwire::link
