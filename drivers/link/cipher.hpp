// Seals and opens the datagrams of one connection.
#pragma once

#include <bitset>

#include "link/aead.hpp"
#include "link/protocol.hpp"

namespace fanwire::link {

struct SessionKeys {
  Key send;
  Key receive;
  bool aes = false;  ///< AES-256-GCM, and not ChaCha20-Poly1305.
};

/// Without keys it only frames, and drops repeats.
class Cipher {
 public:
  enum class Verdict : std::uint8_t { good, garbage, repeat };
  struct Opened {
    Verdict verdict = Verdict::garbage;
    std::uint8_t type = 0;
    bool newest = false;  ///< No later datagram has overtaken it.
    Bytes body = {};
  };

  Cipher() = default;
  Cipher(ConnectionId id, const std::optional<SessionKeys>& keys);

  /// What a datagram has beside its body.
  [[nodiscard]] std::size_t overhead() const noexcept;
  /// The number of the next datagram.
  [[nodiscard]] std::uint64_t sealed() const noexcept { return sealed_; }

  /// Returns the datagram's size.
  std::size_t seal(std::uint8_t type, Bytes body, std::byte* datagram) noexcept;
  /// The body is put in `room`, and one that does not fit is garbage.
  [[nodiscard]] Opened open(Bytes datagram, std::span<std::byte> room) noexcept;

 private:
  /// A datagram that this many have overtaken counts as a repeat.
  static constexpr std::size_t memory = 4096;

  ConnectionId id_{};
  struct Directions {
    Aead send;
    Aead receive;
  };
  std::optional<Directions> keys_;
  std::uint64_t sealed_ = 0;
  std::uint64_t opened_end_ = 0;  // One past the highest number.
  std::bitset<memory> opened_;
};

}  // namespace fanwire::link
