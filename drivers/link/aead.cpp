#include "link/aead.hpp"

#include <sodium.h>

#include <cstring>

#include "link/handshake.hpp"

namespace fanwire::link {
namespace {

using Schedule = crypto_aead_aes256gcm_state;
using Nonce = std::array<unsigned char, crypto_aead_chacha20poly1305_ietf_NPUBBYTES>;
static_assert(Nonce{}.size() == crypto_aead_aes256gcm_NPUBBYTES);
static_assert(Aead::tag_bytes == crypto_aead_chacha20poly1305_ietf_ABYTES);
static_assert(Aead::tag_bytes == crypto_aead_aes256gcm_ABYTES);

/// Each direction of each connection has a key of its own, so a count is enough.
Nonce nonce_of(std::uint64_t number) noexcept {
  Nonce nonce{};
  std::memcpy(&nonce[nonce.size() - sizeof number], &number, sizeof number);
  return nonce;
}

const unsigned char* raw(Bytes bytes) noexcept {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}

}  // namespace

bool has_aes() noexcept {
  static const bool available = sodium_init() >= 0 && crypto_aead_aes256gcm_is_available() != 0;
  return available;
}

Aead::~Aead() { sodium_memzero(schedule_.data(), schedule_.size()); }

const void* Aead::schedule_for(std::uint64_t number) noexcept {
  static_assert(sizeof(Schedule) <= sizeof schedule_ && alignof(Schedule) <= 16);
  if (const std::uint64_t run = number / packets_per_aes_key; run != run_) [[unlikely]] {
    run_ = run;
    const Key key = handshake::derive(key_, "aes", std::as_bytes(std::span(&run, 1)));
    crypto_aead_aes256gcm_beforenm(reinterpret_cast<Schedule*>(schedule_.data()), key.data());
  }
  return schedule_.data();
}

void Aead::seal(std::uint64_t number, Bytes header, Bytes body, std::byte* sealed) noexcept {
  const auto with = [&](auto encrypt, const auto* key) {
    encrypt(reinterpret_cast<unsigned char*>(sealed), nullptr, raw(body), body.size(), raw(header),
            header.size(), nullptr, nonce_of(number).data(), key);
  };
  if (!aes_) return with(crypto_aead_chacha20poly1305_ietf_encrypt, key_.data());
  with(crypto_aead_aes256gcm_encrypt_afternm, static_cast<const Schedule*>(schedule_for(number)));
}

bool Aead::open(std::uint64_t number, Bytes header, Bytes sealed, std::byte* body) noexcept {
  const auto with = [&](auto decrypt, const auto* key) {
    return decrypt(reinterpret_cast<unsigned char*>(body), nullptr, nullptr, raw(sealed),
                   sealed.size(), raw(header), header.size(), nonce_of(number).data(), key) == 0;
  };
  if (!aes_) return with(crypto_aead_chacha20poly1305_ietf_decrypt, key_.data());
  return with(crypto_aead_aes256gcm_decrypt_afternm,
              static_cast<const Schedule*>(schedule_for(number)));
}

}  // namespace fanwire::link
