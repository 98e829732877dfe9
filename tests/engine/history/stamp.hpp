// Synthetic messages that say who published them and as which number, so each checks itself.
#pragma once

#include <cstring>

#include "engine/history/synthetic.hpp"
#include "fanwire/message.hpp"

namespace fanwire::testing {

/// The start of the payload. The key and the other bytes follow from it.
struct Stamp {
  std::uint64_t number = 0;
  std::uint32_t author = 0;
  std::uint32_t size = 0;  ///< Of the whole payload.

  static Stamp of_any_size(std::uint64_t number, std::uint32_t author, Random& random) {
    return {number, author, static_cast<std::uint32_t>(sizeof(Stamp) + random.any_scale(16))};
  }

  /// Throws unless the message is whole.
  static Stamp read(const Message& message) {
    Stamp stamp;
    if (message.payload.size() >= sizeof(stamp)) {
      std::memcpy(&stamp, message.payload.data(), sizeof(stamp));
      if (stamp.size == message.payload.size() && stamp.key() == message.key() &&
          stamp.rest() == message.text().substr(sizeof(stamp))) {
        return stamp;
      }
    }
    throw std::runtime_error("message " + std::to_string(message.sequence) + " is garbled");
  }

  static std::string key_prefix(std::uint32_t author) { return std::to_string(author) + "/"; }
  /// New keys keep appearing.
  [[nodiscard]] std::string key() const {
    return key_prefix(author) + std::to_string(number % 20 == 0 ? number : number % 20);
  }
  [[nodiscard]] std::string_view rest() const {
    return noise(number + author, size - sizeof(Stamp));
  }

  void operator()(std::span<std::byte> space) const {
    std::memcpy(space.data(), this, sizeof(Stamp));
    std::memcpy(space.data() + sizeof(Stamp), rest().data(), rest().size());
  }
};

}  // namespace fanwire::testing
