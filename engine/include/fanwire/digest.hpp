// Proving which messages were received.
#pragma once

#include <memory>

#include "fanwire/message.hpp"

namespace fanwire {

/// The digest that `fanwire verify` prints: SHA-256 over the messages in order. Each gives its
/// sequence (u64), time (i64), key's size (u32) and payload's size (u32), all little-endian, then
/// its key and its payload. Key ids and gaps are no part of it, so independent copies agree.
class Digest {
 public:
  /// Each call throws Error if OpenSSL fails.
  Digest();
  Digest(Digest&& other) noexcept;
  Digest& operator=(Digest&& other) noexcept;
  ~Digest();

  void add(const Message& message);

  /// Of the messages so far, as 64 lower-case hex digits. More can be added afterwards.
  [[nodiscard]] std::string hex() const;

 private:
  class Hasher;
  std::unique_ptr<Hasher> hasher_;
};

}  // namespace fanwire
