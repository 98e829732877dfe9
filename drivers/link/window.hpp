// The data that a receiver holds until it is in order and wanted.
#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "link/protocol.hpp"

namespace fanwire::link {

/// Buffers are reused last in, first out, so it touches only as much memory as it has ever held.
class Window {
 public:
  struct Held {
    std::byte* buffer = nullptr;
    std::uint16_t size = 0;  ///< Of its items.
    std::uint16_t carried = 0;
  };

  Window(std::size_t datagrams, std::size_t datagram_bytes);

  /// Where to open the next datagram, of whatever type.
  [[nodiscard]] std::span<std::byte> spare() noexcept { return {free_.back(), datagram_bytes_}; }
  /// Keeps the spare buffer as this number, which is below `limit`. False if it has had that.
  bool keep(std::uint64_t number, std::size_t bytes, std::size_t carried) noexcept;

  [[nodiscard]] bool ready() const noexcept { return delivered_ != received_; }
  [[nodiscard]] const Held& front() const noexcept { return held_[delivered_ & mask_]; }
  void pop() noexcept { free_.push_back(std::exchange(held_[delivered_++ & mask_], {}).buffer); }

  [[nodiscard]] std::uint64_t delivered() const noexcept { return delivered_; }
  /// The first that is missing.
  [[nodiscard]] std::uint64_t received() const noexcept { return received_; }
  [[nodiscard]] std::uint64_t limit() const noexcept { return delivered_ + size(); }
  [[nodiscard]] std::size_t size() const noexcept { return held_.size(); }
  [[nodiscard]] bool has(std::uint64_t number) const noexcept {
    return held_[number & mask_].buffer != nullptr;
  }

 private:
  std::vector<Held> held_;
  std::size_t mask_;
  std::size_t datagram_bytes_;
  std::unique_ptr<std::byte[]> memory_;
  std::byte* untouched_;
  std::vector<std::byte*> free_;  // Never empty.
  std::uint64_t delivered_ = 0;
  std::uint64_t received_ = 0;
};

}  // namespace fanwire::link
