// Authenticated encryption of one direction of a connection.
#pragma once

#include "link/secret.hpp"

namespace fanwire::link {

/// Whether this CPU can do AES-256-GCM, which takes it less than half the time of ChaCha20.
[[nodiscard]] bool has_aes() noexcept;

/// No two packets may have the same number.
class Aead {
 public:
  static constexpr std::size_t tag_bytes = 16;
  /// GCM's guarantees weaken as one key seals more, so each run of this many has its own.
  static constexpr std::uint64_t packets_per_aes_key = std::uint64_t{1} << 22;

  Aead(const Key& key, bool aes) : key_(key), aes_(aes) {}
  Aead(const Aead&) = default;
  Aead& operator=(const Aead&) = default;
  ~Aead();

  /// Writes the encrypted body and then its tag, which also covers `header`.
  void seal(std::uint64_t number, Bytes header, Bytes body, std::byte* sealed) noexcept;
  /// False if it is forged. `sealed` has at least a tag.
  [[nodiscard]] bool open(std::uint64_t number, Bytes header, Bytes sealed,
                          std::byte* body) noexcept;

 private:
  /// libsodium's expanded key for that packet.
  [[nodiscard]] const void* schedule_for(std::uint64_t number) noexcept;

  Key key_;
  bool aes_;
  std::uint64_t run_ = ~std::uint64_t{0};  // That `schedule_` is for.
  alignas(16) std::array<unsigned char, 512> schedule_{};
};

}  // namespace fanwire::link
