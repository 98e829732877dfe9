// Packets that wait, in memory that is set aside at the start.
#pragma once

#include <array>
#include <chrono>
#include <map>
#include <memory>
#include <memory_resource>
#include <vector>

#include "feed/packet.hpp"

namespace fanwire::feed {

/// Equal cells, which hold both the packets' bytes and the nodes of the maps that order them.
class CellPool final : public std::pmr::memory_resource {
 public:
  struct Cell {
    Cell* next;
    std::array<std::byte, 120> bytes;
  };

  /// It has room for a burst beyond `bytes_max`.
  explicit CellPool(std::size_t bytes_max);

  [[nodiscard]] bool is_full() const noexcept { return used_ * sizeof(Cell) > bytes_max_; }
  /// Whether it can take these bytes and a node.
  [[nodiscard]] bool has_room_for(Bytes bytes) const noexcept;

  [[nodiscard]] Cell* store(Bytes bytes) noexcept;
  /// Valid until the next call.
  [[nodiscard]] Bytes load(const Cell* chain, std::size_t size) noexcept;
  void free(Cell* chain) noexcept;

 private:
  void* do_allocate(std::size_t bytes, std::size_t alignment) override;
  void do_deallocate(void* node, std::size_t bytes, std::size_t alignment) override;
  [[nodiscard]] bool do_is_equal(const memory_resource& other) const noexcept override {
    return this == &other;
  }
  Cell* take() noexcept;

  std::size_t bytes_max_;
  std::size_t capacity_;
  std::unique_ptr<Cell[]> cells_;
  std::size_t fresh_ = 0;  // The cells from here on have never been used.
  std::size_t used_ = 0;
  Cell* free_ = nullptr;
  std::vector<std::byte> loaded_;
};

/// A packet that came early. With no messages, it only shows that there is a hole before it.
struct Held {
  std::uint32_t count = 0;
  std::uint32_t size = 0;
  CellPool::Cell* blocks = nullptr;
  TimeNs time = 0;
  TimeNs send_time = 0;
  std::chrono::nanoseconds arrived = {};

  // The rest is evidence on a number that no other packet has borne out; see Doubts.
  std::uint32_t line = 0;
  std::uint32_t repeats = 0;
  std::uint32_t overtaken = 0;  ///< Later packets of its line that were lower, and yet news.
};

/// One session's, by first number.
class HeldPackets {
 public:
  using Map = std::pmr::map<std::uint64_t, Held>;
  using Iterator = Map::iterator;

  explicit HeldPackets(CellPool& pool) : pool_(&pool), by_first_(&pool) {}

  [[nodiscard]] bool empty() const noexcept { return by_first_.empty(); }
  [[nodiscard]] std::size_t size() const noexcept { return by_first_.size(); }
  [[nodiscard]] Iterator begin() noexcept { return by_first_.begin(); }
  [[nodiscard]] Iterator end() noexcept { return by_first_.end(); }
  [[nodiscard]] const Map::value_type& front() const noexcept { return *by_first_.begin(); }
  [[nodiscard]] Iterator after(std::uint64_t number) { return by_first_.upper_bound(number); }

  /// The pool must have room. Of two that start alike it keeps the longer, and returns how many
  /// messages it had already.
  std::uint32_t add(const Packet& packet, TimeNs time, std::chrono::nanoseconds now,
                    std::size_t line);
  /// Its blocks are valid until the next call, for any session of the pool.
  [[nodiscard]] Packet load_front(const SessionId& session) const noexcept;
  Iterator erase(Iterator at) noexcept;

 private:
  CellPool* pool_;
  Map by_first_;
};

}  // namespace fanwire::feed
