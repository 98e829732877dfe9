// The usual records of a pcap file, read in place. libpcap copies each through stdio, which takes
// several times as long, so it is left only what is unusual or damaged.
#pragma once

#include <algorithm>
#include <optional>

#include "port/byte_order.hpp"

namespace fanwire::port {

class PcapRecords {
 public:
  static constexpr std::size_t file_header_bytes = 24;
  static constexpr std::size_t header_bytes = 16;
  static constexpr std::size_t record_bytes_max = header_bytes + 65'535;

  struct Record {
    Bytes frame;
    std::uint32_t wire_bytes = 0;
    TimeNs time = 0;
  };

  /// Empty unless the file that begins with `start` is a little-endian pcap of version 2.4.
  [[nodiscard]] static std::optional<PcapRecords> of(Bytes start) noexcept {
    if (start.size() < file_header_bytes || word(start, 1) != 0x4'0002) return std::nullopt;
    const bool has_nanoseconds = word(start, 0) == 0xA1B23C4D;
    if (!has_nanoseconds && word(start, 0) != 0xA1B2C3D4) return std::nullopt;
    return PcapRecords(has_nanoseconds ? 1 : 1000, word(start, 4));
  }

  /// The record that begins `bytes`. Empty unless it is whole, and as usual in every field.
  [[nodiscard]] std::optional<Record> read(Bytes bytes) const noexcept {
    constexpr TimeNs second_ns = 1'000'000'000;
    if (bytes.size() < header_bytes) return std::nullopt;
    const TimeNs fraction_ns = word(bytes, 1) * tick_ns_;
    const std::size_t size = word(bytes, 2);
    if (size > frame_bytes_max_ || header_bytes + size > bytes.size() || fraction_ns >= second_ns) {
      return std::nullopt;
    }
    return Record{bytes.subspan(header_bytes, size), word(bytes, 3),
                  word(bytes, 0) * second_ns + fraction_ns};
  }

 private:
  PcapRecords(TimeNs tick_ns, std::size_t snapshot_bytes) noexcept
      : tick_ns_(tick_ns),
        frame_bytes_max_(std::min(snapshot_bytes, record_bytes_max - header_bytes)) {}

  static std::uint32_t word(Bytes bytes, std::size_t index) noexcept {
    return load_little<std::uint32_t>(&bytes[4 * index]);
  }

  TimeNs tick_ns_;
  std::size_t frame_bytes_max_;
};

}  // namespace fanwire::port
