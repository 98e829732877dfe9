#include "link/cipher.hpp"

#include <sodium.h>

#include "link/wire.hpp"

namespace fanwire::link {
namespace {

using wire::session_header_bytes;
using wire::tag_bytes;
static_assert(tag_bytes == crypto_aead_chacha20poly1305_ietf_ABYTES);

/// Each direction of each connection has a key of its own, so a count is enough.
std::array<unsigned char, crypto_aead_chacha20poly1305_ietf_NPUBBYTES> nonce_of(
    std::uint64_t number) noexcept {
  std::array<unsigned char, crypto_aead_chacha20poly1305_ietf_NPUBBYTES> nonce{};
  std::memcpy(&nonce[nonce.size() - sizeof number], &number, sizeof number);
  return nonce;
}

}  // namespace

std::size_t Cipher::overhead() const noexcept {
  return session_header_bytes + (keys_ ? tag_bytes : 0);
}

std::size_t Cipher::seal(std::uint8_t type, Bytes body, std::byte* datagram) noexcept {
  const std::uint64_t number = sealed_++;
  wire::Writer writer(datagram);
  writer(wire::make_header(type, keys_.has_value(), id_), number);
  if (keys_) {
    auto* const header = reinterpret_cast<unsigned char*>(datagram);
    crypto_aead_chacha20poly1305_ietf_encrypt(header + session_header_bytes, nullptr,
                                              reinterpret_cast<const unsigned char*>(body.data()),
                                              body.size(), header, session_header_bytes, nullptr,
                                              nonce_of(number).data(), keys_->send.data());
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
  const auto* const bytes = reinterpret_cast<const unsigned char*>(datagram.data());
  if (!keys_) {
    std::memcpy(body.data(), bytes + session_header_bytes, body.size());
  } else if (crypto_aead_chacha20poly1305_ietf_decrypt(
                 reinterpret_cast<unsigned char*>(body.data()), nullptr, nullptr,
                 bytes + session_header_bytes, body.size() + tag_bytes, bytes, session_header_bytes,
                 nonce_of(number).data(), keys_->receive.data()) != 0) {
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
