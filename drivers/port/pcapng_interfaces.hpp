// Lets libpcap read a pcapng whose interfaces differ, as mergecap writes them.
#pragma once

#include <algorithm>
#include <vector>

#include "port/frame.hpp"
#include "port/input_file.hpp"

namespace fanwire::port {

/// libpcap wants one link type and snapshot length in a file. So it is shown every interface as
/// Ethernet with no limit, and the true link types are kept here.
class PcapngInterfaces {
 public:
  static constexpr std::uint32_t section_block = 0x0A0D0D0A;

  /// Copies from the file, but never past the end of a block, so that libpcap cannot read ahead.
  std::size_t read(InputFile& file, std::span<char> space) {
    if (offset_ == size_) begin_block(file.peek(head_bytes));
    const std::size_t count =
        as_text(file.peek()).copy(space.data(), std::min(space.size(), size_ - offset_));
    file.skip(count);
    for (std::size_t at = offset_; is_interface_ && at < std::min(offset_ + count, head_bytes);
         ++at) {
      // After the block's type and size: the link type, 2 spare bytes and the snapshot length.
      if (at >= 8) space[at - offset_] = at == (is_big_endian_ ? 9U : 8U) ? 1 : 0;
    }
    offset_ += count;
    return count;
  }

  /// Of the latest packet, or before any of the first interface, as the file numbers it.
  [[nodiscard]] int link_type() const { return links_.at(interface_); }

 private:
  static constexpr std::size_t head_bytes = 16;

  /// Whatever is damaged is passed on for libpcap to name.
  void begin_block(Bytes head) {
    constexpr std::uint32_t interface_block = 1;
    constexpr std::uint32_t obsolete_packet_block = 2;
    constexpr std::uint32_t enhanced_packet_block = 6;
    offset_ = 0;
    size_ = head_bytes;
    is_interface_ = false;
    if (head.size() < head_bytes) return;
    if (load_big32(&head[0]) == section_block) {
      is_big_endian_ = load_big32(&head[8]) == 0x1A2B3C4D;
      links_.clear();
    }
    const auto load32 = [&](std::size_t at) {
      const std::uint32_t value = load_big32(&head[at]);
      return is_big_endian_ ? value : __builtin_bswap32(value);
    };
    const std::uint32_t type = load32(0);
    const auto first16 = static_cast<std::uint16_t>(load32(8) >> (is_big_endian_ ? 16 : 0));
    size_ = std::max<std::size_t>(load32(4), 1);
    is_interface_ = type == interface_block;
    if (is_interface_) links_.push_back(first16);
    interface_ = type == obsolete_packet_block ? first16 : 0;
    if (type == enhanced_packet_block) interface_ = load32(8);
  }

  std::vector<std::uint16_t> links_;  // Of this section's interfaces.
  std::size_t interface_ = 0;
  std::size_t offset_ = 0;  // Within the block.
  std::size_t size_ = 0;
  bool is_interface_ = false;
  bool is_big_endian_ = false;
};

}  // namespace fanwire::port
