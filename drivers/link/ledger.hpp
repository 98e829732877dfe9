// What a sender remembers in place of the messages themselves.
#pragma once

#include <deque>
#include <vector>

#include "link/protocol.hpp"

namespace fanwire::link {

/// The items that a receiver has yet to acknowledge, in order. A message is only its sequence: two
/// bytes if some were skipped before it, and next to nothing in a run. So a datagram can be made
/// again from the journal, whatever the keys were when it was first made.
class Ledger {
 public:
  /// A byte of an item.
  struct Place {
    Sequence previous = 0;  ///< The last message before the item.
    std::uint32_t token = 0;
    std::uint32_t offset = 0;  ///< In the payload. At 0 the head is still to go.
    std::uint16_t in_run = 0;
  };
  struct Entry {
    const std::string* notice = nullptr;  ///< Or else messages.
    Sequence sequence = 0;
    std::size_t run = 1;  ///< So many consecutive messages are alike.
    bool key_text = false;
  };

  /// It holds more than `tokens`, a power of two, only while it must.
  explicit Ledger(std::size_t tokens) : tokens_(tokens), usual_tokens_(tokens) {}

  [[gnu::always_inline]] void add(Sequence sequence) {
    if (sequence == last_ + 1 && run_room_ != 0) [[likely]] {
      --run_room_;
      ++*run_;
      last_ = sequence;
    } else {
      add_token(sequence, false);
    }
  }
  /// So many messages that follow the last with none skipped.
  void add_following(std::uint32_t count);
  void add_token(Sequence sequence, bool key_text);
  void add_notice(std::string body);

  /// Where the next item will be.
  [[nodiscard]] Place end() noexcept;
  /// There must be an item at `place`, which is made to point straight at it.
  [[nodiscard]] Entry read(Place& place) const noexcept;
  /// Moves past the item that `read` gave.
  void pass(Place& place, const Entry& entry) const noexcept;
  /// Of the first message from `place` on, if there is one.
  [[nodiscard]] std::optional<Sequence> next_sequence(Place place) const noexcept;
  void forget_before(const Place& place);

  /// Doubles what it holds before it is crowded, up to `tokens_max`.
  void widen(std::size_t tokens_max) noexcept {
    if (usual_tokens_ < tokens_max) usual_tokens_ *= 2;
  }
  /// Whether more should wait for acknowledgements.
  [[nodiscard]] bool crowded() const noexcept {
    return head_ - tail_ > usual_tokens_ / 4 * 3 || notice_bytes_ > usual_tokens_;
  }
  [[nodiscard]] std::size_t memory_bytes() const noexcept {
    return tokens_.size() * sizeof(std::uint16_t) + notice_bytes_;
  }

 private:
  struct Kept {
    std::uint32_t token;
    std::string body;
  };

  [[nodiscard]] std::uint16_t at(std::uint32_t token) const noexcept {
    return tokens_[token & (tokens_.size() - 1)];
  }
  void push(std::uint64_t token);
  void resize(std::size_t tokens);

  std::vector<std::uint16_t> tokens_;
  std::size_t usual_tokens_;
  std::uint32_t head_ = ~0U - 100;  // Near the wrap, so that every test crosses it.
  std::uint32_t tail_ = head_;
  Sequence last_ = 0;
  std::uint16_t* run_ = nullptr;  // The last token, while `run_room_` more can join it.
  std::uint32_t run_room_ = 0;
  std::deque<Kept> notices_;
  std::size_t notice_bytes_ = 0;
};

/// The keys whose text a receiver has been sent, in a fixed amount of memory. It may forget one,
/// whose text then goes again.
class SentKeys {
 public:
  /// Each 8 bytes hold 32 keys with neighbouring ids.
  explicit SentKeys(std::size_t bytes);

  [[nodiscard, gnu::always_inline]] bool contains(KeyId key) const noexcept {
    const auto id = static_cast<std::uint32_t>(key);
    const Block block = blocks_[id / 32 & mask_];
    return block.number == id / 32 && (block.keys >> id % 32 & 1) != 0;
  }
  void insert(KeyId key) noexcept;
  [[nodiscard]] std::size_t memory_bytes() const noexcept { return blocks_.size() * sizeof(Block); }

 private:
  struct Block {
    std::uint32_t number = 0;
    std::uint32_t keys = 0;
  };

  std::vector<Block> blocks_;
  std::size_t mask_;
};

}  // namespace fanwire::link
