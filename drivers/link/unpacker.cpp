#include "link/unpacker.hpp"

#include "link/codec.hpp"

namespace fanwire::link {

bool Unpacker::learn(std::uint32_t key) {
  if (key > keys_max) return false;
  if (key / 64 >= keys_.size()) keys_.resize(key / 64 + 1);
  keys_[key / 64] |= std::uint64_t{1} << key % 64;
  return true;
}

bool Unpacker::begin_message(items::Previous message, items::Head head, const std::byte* at,
                             const std::byte* end) {
  if (at >= end || head.length > payload_bytes_max) return false;
  whole_.assign(at, end);
  missing_ = head.length - whole_.size();
  is_message_ = true;
  cut_ = message;
  cut_key_ = KeyId{head.key};
  return true;
}

Bytes Unpacker::begin_notice(const std::byte* at, const std::byte* end) noexcept {
  const auto rest = static_cast<std::size_t>(end - at);
  const auto length = static_cast<std::uint32_t>(items::load(at + 1));
  if (*at != std::byte{items::notice} || rest <= items::notice_head_bytes ||
      length > notice_bytes_max) {
    return {};
  }
  whole_.clear();
  missing_ = length;
  is_message_ = false;
  return {at + items::notice_head_bytes, std::min(missing_, rest - items::notice_head_bytes)};
}

std::optional<Notice> Unpacker::decode() const { return decode_notice(whole_); }

}  // namespace fanwire::link
