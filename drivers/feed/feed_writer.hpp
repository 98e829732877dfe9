// Puts a feed's messages in the journal, with the records that let a later engine resume it.
#pragma once

#include "feed/keys.hpp"
#include "feed/packet.hpp"
#include "feed/tally.hpp"

namespace fanwire::feed {

class FeedWriter {
 public:
  struct Source {
    std::string_view name;
    std::uint64_t next_number = 1;
    bool is_iex = false;
    std::string_view locate_scope;  // ITCH locates are forgotten when it changes.
  };

  /// Notes at once that the stream carries a feed, as subscribers may come before its first packet.
  FeedWriter(Stream& stream, Log log);

  [[nodiscard]] Stream& stream() const noexcept { return stream_; }
  [[nodiscard]] Tally& tally() noexcept { return tally_; }
  /// The name of the source that messages now count towards. Empty until `begin` succeeds.
  [[nodiscard]] const std::string& source() const noexcept { return source_; }

  /// A batch that leaves the stream's time as it is, until the caller sets it.
  [[nodiscard, gnu::always_inline]] Batch untimed_batch() const {
    return stream_.batch(stream_.last_time());
  }

  /// Must precede a source's messages and gaps. If it fails it can be called again.
  Status begin(const Source& source);

  [[gnu::always_inline]] Status write_itch(Batch& batch, Bytes message) noexcept {
    return write_keyed(batch, itch_keys_, message);
  }

  /// Takes each message that it writes off the front of the packet.
  [[gnu::always_inline]] Status write(Batch& batch, Packet& packet) noexcept {
    return packet.session.transport == Transport::mold
               ? write_blocks<Transport::mold>(batch, itch_keys_, packet)
               : write_blocks<Transport::iex>(batch, iex_keys_, packet);
  }

 private:
  Status announce();

  template <class Keys>
  [[gnu::always_inline]] static Status write_keyed(Batch& batch, Keys& keys,
                                                   Bytes message) noexcept {
    KeyId key{};
    const Status status = keys.find(batch, message, key);
    if (status != Status::ok) [[unlikely]] {
      return status;
    }
    return batch.publish(key, message);
  }

  template <Transport transport, class Keys>
  [[gnu::always_inline]] Status write_blocks(Batch& batch, Keys& keys, Packet& packet) noexcept {
    const std::byte* block = packet.blocks.data();
    const std::byte* const end = block + packet.blocks.size();
    std::uint32_t written = 0;
    Status status = Status::ok;
    for (; block != end; ++written) {
      const Bytes message = message_at(block, transport);
      status = write_keyed(batch, keys, message);
      if (status != Status::ok) [[unlikely]] {
        break;
      }
      block = message.data() + message.size();
    }
    packet.blocks = {block, end};
    packet.first += written;
    packet.count -= written;
    tally_.messages.add(written);
    return status;
  }

  Stream& stream_;
  Tally tally_;
  ItchKeys itch_keys_;
  IexKeys iex_keys_;
  std::string source_;
  bool announced_;
};

}  // namespace fanwire::feed
