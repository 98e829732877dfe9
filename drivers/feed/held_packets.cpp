#include "feed/held_packets.hpp"

#include <algorithm>
#include <cstring>

#include "port/port.hpp"

namespace fanwire::feed {
namespace {

constexpr std::size_t packet_bytes_max = std::size_t{1} << 16;
constexpr std::size_t cell_bytes = sizeof(CellPool::Cell::bytes);

/// With its node.
constexpr std::size_t cells_for(std::size_t bytes) { return bytes / cell_bytes + 2; }

// A node is its value, a colour and three links.
static_assert(sizeof(HeldPackets::Map::value_type) + 4 * sizeof(void*) <= cell_bytes);

}  // namespace

CellPool::CellPool(std::size_t bytes_max)
    : bytes_max_(bytes_max),
      capacity_(bytes_max / sizeof(Cell) + (port::burst_max + 2) * cells_for(packet_bytes_max)),
      cells_(std::make_unique_for_overwrite<Cell[]>(capacity_)),
      loaded_(packet_bytes_max) {
  // Freed cells are used first, so only the deepest hole yet goes beyond this, and takes faults.
  constexpr std::size_t touched_bytes = std::size_t{1} << 20;
  std::memset(cells_.get(), 0, std::min(bytes_max, touched_bytes));
}

bool CellPool::has_room_for(Bytes bytes) const noexcept {
  return bytes.size() <= packet_bytes_max && used_ + cells_for(bytes.size()) <= capacity_;
}

CellPool::Cell* CellPool::take() noexcept {
  Cell* const cell = free_ != nullptr ? free_ : &cells_[fresh_++];
  if (free_ != nullptr) free_ = free_->next;
  cell->next = nullptr;
  ++used_;
  return cell;
}

CellPool::Cell* CellPool::store(Bytes bytes) noexcept {
  Cell* chain = nullptr;
  for (Cell** link = &chain; !bytes.empty(); link = &(*link)->next) {
    const std::size_t size = std::min(bytes.size(), cell_bytes);
    *link = take();
    std::memcpy((*link)->bytes.data(), bytes.data(), size);
    bytes = bytes.subspan(size);
  }
  return chain;
}

Bytes CellPool::load(const Cell* chain, std::size_t size) noexcept {
  for (std::size_t at = 0; at < size; at += cell_bytes, chain = chain->next) {
    std::memcpy(&loaded_[at], chain->bytes.data(), std::min(size - at, cell_bytes));
  }
  return {loaded_.data(), size};
}

void CellPool::free(Cell* chain) noexcept {
  while (chain != nullptr) {
    Cell* const rest = chain->next;
    chain->next = free_;
    free_ = chain;
    chain = rest;
    --used_;
  }
}

void* CellPool::do_allocate(std::size_t /*bytes*/, std::size_t /*alignment*/) {
  return take()->bytes.data();
}

void CellPool::do_deallocate(void* node, std::size_t /*bytes*/, std::size_t /*alignment*/) {
  free(reinterpret_cast<Cell*>(static_cast<std::byte*>(node) - offsetof(Cell, bytes)));
}

std::uint32_t HeldPackets::add(const Packet& packet, TimeNs time, std::chrono::nanoseconds now,
                               std::size_t line) {
  const Held arrival = {.arrived = now, .line = static_cast<std::uint32_t>(line)};
  Held& held = by_first_.try_emplace(packet.first, arrival).first->second;
  const std::uint32_t had = std::min(held.count, packet.count);
  if (packet.count > held.count) {
    pool_->free(held.blocks);
    held.blocks = pool_->store(packet.blocks);
    held.size = static_cast<std::uint32_t>(packet.blocks.size());
    held.count = packet.count;
    held.time = time;
    held.send_time = packet.send_time;
  }
  return had;
}

Packet HeldPackets::load_front(const SessionId& session) const noexcept {
  const auto& [first, held] = front();
  return {.session = session,
          .first = first,
          .count = held.count,
          .send_time = held.send_time,
          .blocks = pool_->load(held.blocks, held.size)};
}

HeldPackets::Iterator HeldPackets::erase(Iterator at) noexcept {
  pool_->free(at->second.blocks);
  return by_first_.erase(at);
}

}  // namespace fanwire::feed
