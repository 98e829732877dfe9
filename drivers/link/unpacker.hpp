// Turns data datagrams, in order, back into messages and notices.
#pragma once

#include "link/items.hpp"

namespace fanwire::link {

/// What it is given is valid during the call. It must not throw.
template <class Type>
concept Handler = requires(Type& handler, KeyId key, Bytes payload, Notice notice) {
  // Before the first message with that key, and perhaps again. The ids are the sender's, hold for
  // one connection, and are at most `keys_max`. Id 0 is the empty key, and is announced too.
  handler.on_key(key, std::string_view{});
  handler.on_message(Sequence{}, TimeNs{}, key, payload);
  handler.on_notice(std::move(notice));
};

class Unpacker {
 public:
  /// `bytes` must be followed by items::slack_bytes that can be read. False if they are malformed.
  /// It stops early if `stopped` is true after a notice.
  template <Handler To>
  [[nodiscard, gnu::always_inline]] bool unpack(Bytes bytes, std::size_t carried, To& to,
                                                const bool& stopped) {
    if (carried != std::min(missing_, bytes.size())) return false;
    if (carried != 0 && !join(bytes.first(carried), to)) return false;
    const std::byte* at = bytes.data() + carried;
    const std::byte* const end = bytes.data() + bytes.size();
    if (stopped) return true;
    items::Previous previous;
    while (at < end) {
      const auto first = static_cast<unsigned>(*at);
      if (first >= items::notice) [[unlikely]] {
        if (first == items::padding) break;
        const Bytes part = begin_notice(at, end);
        if (part.empty() || !join(part, to)) return false;
        if (stopped) return true;
        at = part.data() + part.size();
        continue;
      }
      items::Head head;
      at = items::read_head(at, previous, head);
      if ((first & items::with_key_text) != 0) [[unlikely]] {
        if (at >= end || static_cast<std::ptrdiff_t>(*at) >= end - at || !learn(head.key)) {
          return false;
        }
        const Bytes text(at + 1, static_cast<std::size_t>(*at));
        to.on_key(KeyId{head.key}, as_text(text));
        at += 1 + text.size();
      } else if (!knows(head.key)) [[unlikely]] {
        return false;
      }
      if (static_cast<std::ptrdiff_t>(head.length) > end - at) [[unlikely]] {
        return begin_message(previous, head, at, end);
      }
      to.on_message(previous.sequence, static_cast<TimeNs>(previous.time), KeyId{head.key},
                    Bytes(at, head.length));
      at += head.length;
    }
    return true;
  }

 private:
  template <Handler To>
  bool join(Bytes part, To& to) {
    whole_.insert(whole_.end(), part.begin(), part.end());
    missing_ -= part.size();
    if (missing_ != 0) return true;
    if (is_message_) {
      to.on_message(cut_.sequence, static_cast<TimeNs>(cut_.time), cut_key_, Bytes(whole_));
      return true;
    }
    std::optional<Notice> notice = decode();
    if (notice) to.on_notice(std::move(*notice));
    return notice.has_value();
  }

  [[nodiscard]] bool knows(std::uint32_t key) const noexcept {
    return key / 64 < keys_.size() && (keys_[key / 64] >> key % 64 & 1) != 0;
  }
  [[nodiscard]] bool learn(std::uint32_t key);
  [[nodiscard]] bool begin_message(items::Previous message, items::Head head, const std::byte* at,
                                   const std::byte* end);
  /// What this datagram has of its body. Empty if it is malformed.
  [[nodiscard]] Bytes begin_notice(const std::byte* at, const std::byte* end) noexcept;
  [[nodiscard]] std::optional<Notice> decode() const;

  std::vector<std::uint64_t> keys_;

  // The item that is being put together.
  std::vector<std::byte> whole_;
  std::size_t missing_ = 0;
  bool is_message_ = false;
  items::Previous cut_;
  KeyId cut_key_{};
};

}  // namespace fanwire::link
