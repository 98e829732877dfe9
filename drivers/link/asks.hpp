// Asks go from the receiver to the sender as numbered chunks, each repeated until acknowledged.
#pragma once

#include <array>
#include <deque>

#include "link/protocol.hpp"

namespace fanwire::link {

inline constexpr std::size_t chunk_bytes_max = 500;
inline constexpr std::size_t chunk_window = 256;

/// Which chunks have arrived.
struct ChunkReceipt {
  std::uint64_t next = 0;
  std::array<std::uint8_t, chunk_window / 8> later{};  ///< A bit for each from `next` on.
};

class AskWriter {
 public:
  struct Chunk {
    std::string bytes;
    Instant sent_at = never;
    bool arrived = false;
  };

  /// Throws Error past a limit.
  void add(const Ask& ask);
  void on_receipt(const ChunkReceipt& receipt);

  /// Calls `send(number, bytes)` for those that are new or overdue, until it returns false.
  template <class Send>
  void send_due(Instant now, Duration patience, Send send) {
    if (now < deadline_) return;
    deadline_ = never;
    for (std::size_t index = 0; index < std::min(window_, chunks_.size()); ++index) {
      Chunk& chunk = chunks_[index];
      if (chunk.arrived) continue;
      if (chunk.sent_at == never || now >= chunk.sent_at + patience) {
        if (!send(first_ + index, as_bytes(chunk.bytes))) {
          deadline_ = now;
          return;
        }
        chunk.sent_at = now;
      }
      deadline_ = std::min(deadline_, chunk.sent_at + patience);
    }
  }
  [[nodiscard]] Instant deadline() const noexcept { return deadline_; }

 private:
  std::deque<Chunk> chunks_;
  std::uint64_t first_ = 0;
  std::size_t window_ = 16;  // It opens as chunks arrive.
  Instant deadline_ = never;
};

class AskReader {
 public:
  void on_chunk(std::uint64_t number, Bytes bytes);
  [[nodiscard]] ChunkReceipt receipt() const noexcept;
  /// Throws Error for one that is malformed, out of turn or past a limit.
  [[nodiscard]] std::optional<Ask> next();
  /// Instead of `next`, if that is whole and at least so long: its bytes, for `decode_ask`. No
  /// later one is given until it has been passed to `accept`.
  [[nodiscard]] std::optional<std::string> take_long(std::size_t bytes_min);
  /// Throws Error if it is out of turn.
  void accept(const Ask& ask);
  /// What it holds in order.
  [[nodiscard]] std::size_t bytes() const noexcept { return bytes_.size(); }

 private:
  /// The next ask's bytes, if they have all come. Throws Error if they are too many.
  [[nodiscard]] std::optional<Bytes> front() const;

  std::uint64_t next_ = 0;
  std::map<std::uint64_t, std::string> early_;
  std::string bytes_;
  std::size_t taken_ = 0;
  bool lent_ = false;
  bool begun_ = false;
  bool subscribed_ = false;
};

}  // namespace fanwire::link
