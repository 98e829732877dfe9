#include "link/items.hpp"

namespace fanwire::link::items {

bool Packer::put(const Message& message, bool key_text, std::uint32_t& offset) noexcept {
  if (offset == 0) {
    // The slack takes a head that turns out not to fit.
    Previous previous = previous_;
    std::byte* to = write_head(next_, message, previous, key_text ? with_key_text : 0);
    const std::string_view key = key_text ? message.key() : std::string_view();
    const std::size_t needed = static_cast<std::size_t>(to - next_) +
                               (key_text ? 1 + key.size() : 0) + (message.payload.empty() ? 0 : 1);
    if (needed > room()) return false;
    if (key_text) {
      *to++ = static_cast<std::byte>(key.size());
      to = std::ranges::copy(as_bytes(key), to).out;
    }
    previous_ = previous;
    next_ = to;
  }
  return put_payload(message.payload, offset);
}

bool Packer::put_notice(Bytes body, std::uint32_t& offset) noexcept {
  if (offset == 0) {
    if (room() <= notice_head_bytes) return false;
    store(next_, notice | body.size() << 8);
    next_ += notice_head_bytes;
  }
  return put_payload(body, offset);
}

bool Packer::put_payload(Bytes payload, std::uint32_t& offset) noexcept {
  const Bytes rest = payload.subspan(std::min<std::size_t>(offset, payload.size()));
  const Bytes part = rest.first(std::min(rest.size(), room()));
  copy(next_, part);
  next_ += part.size();
  ++pieces_;
  if (offset != 0) carried_ = part.size();
  offset += static_cast<std::uint32_t>(part.size());
  return part.size() == rest.size();
}

void Packer::pad() noexcept { next_ = std::fill_n(next_, room(), std::byte{padding}); }

}  // namespace fanwire::link::items
