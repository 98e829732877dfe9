// Builds frames, captures and compressed files byte by byte, apart from the code under test.
#pragma once

#include <fstream>
#include <string>
#include <vector>

#include "port/port.hpp"
#include "scratch_dir.hpp"

namespace fanwire::port::testing {

inline constexpr Endpoint sender{0x0A000001, 4000};
inline constexpr Endpoint group{0xE9360C6F, 26477};

inline std::string integer(std::uint64_t value, std::size_t size, bool big_endian = true) {
  std::string bytes(size, 0);
  for (std::size_t index = 0; index < size; ++index) {
    bytes[big_endian ? size - 1 - index : index] = static_cast<char>(value >> (8 * index));
  }
  return bytes;
}

struct IpOptions {
  Endpoint destination = group;
  std::uint8_t protocol = 17;
  std::uint16_t fragment = 0x4000;
  std::size_t option_words = 0;
};

inline std::string ip_packet(const std::string& payload, const IpOptions& options = {}) {
  const std::string udp = integer(sender.port, 2) + integer(options.destination.port, 2) +
                          integer(8 + payload.size(), 2) + integer(0, 2) + payload;
  const std::size_t words = 5 + options.option_words;
  return integer(0x40 | words, 1) + integer(0, 1) + integer(4 * words + udp.size(), 2) +
         integer(0, 2) + integer(options.fragment, 2) + integer(64, 1) +
         integer(options.protocol, 1) + integer(0, 2) + integer(sender.address, 4) +
         integer(options.destination.address, 4) + std::string(4 * options.option_words, 1) + udp;
}

/// `types` are those of any VLAN tags, each of VLAN 141, and then the packet's.
inline std::string typed(const std::vector<std::uint16_t>& types) {
  std::string bytes;
  for (const std::uint16_t type : types) {
    bytes += (bytes.empty() ? "" : integer(141, 2)) + integer(type, 2);
  }
  return bytes;
}

inline std::string ethernet(const std::string& packet,
                            const std::vector<std::uint16_t>& types = {0x0800}) {
  return std::string(12, 2) + typed(types) + packet;
}

inline std::string cooked(const std::string& packet,
                          const std::vector<std::uint16_t>& types = {0x0800}) {
  return std::string(14, 0) + typed(types) + packet;
}

inline std::string cooked_v2(const std::string& packet,
                             const std::vector<std::uint16_t>& types = {0x0800}) {
  return typed(types).insert(2, 18, 0) + packet;
}

struct PcapOptions {
  std::uint32_t link = 1;
  bool big_endian = false;
  bool nanoseconds = false;
  std::size_t snap_bytes = 262'144;
  std::uint32_t seconds = 1'700'000'000;
};

/// Frame N is stamped N + 1 microseconds after `seconds`, and 7 ns more if the format can say so.
inline std::string pcap_file(const std::vector<std::string>& frames,
                             const PcapOptions& options = {}) {
  const auto word = [&](std::uint64_t value, std::size_t size = 4) {
    return integer(value, size, options.big_endian);
  };
  std::string bytes = word(options.nanoseconds ? 0xA1B23C4D : 0xA1B2C3D4) + word(2, 2) +
                      word(4, 2) + word(0, 8) + word(options.snap_bytes) + word(options.link);
  std::uint64_t micros = 0;
  for (const std::string& frame : frames) {
    const std::string kept = frame.substr(0, options.snap_bytes);
    ++micros;
    bytes += word(options.seconds) + word(options.nanoseconds ? micros * 1000 + 7 : micros) +
             word(kept.size()) + word(frame.size()) + kept;
  }
  return bytes;
}

/// A file with this content, under a name that tells nothing.
class ScratchFile {
 public:
  explicit ScratchFile(const std::string& content) { std::ofstream(path()) << content; }
  [[nodiscard]] std::filesystem::path path() const { return dir_.path() / "input"; }

 private:
  ScratchDir dir_;
};

/// The payloads that a port gives before it first has none.
inline std::vector<std::string> drain(Port& port) {
  std::vector<std::string> payloads;
  for (auto burst = port.receive(); !burst.empty(); burst = port.receive()) {
    for (const Datagram& datagram : burst) payloads.emplace_back(as_text(datagram.payload));
  }
  return payloads;
}

/// What the Error that `action` throws says; empty if it throws none.
template <class Action>
std::string error_of(Action action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return {};
}

inline bool contains(const std::string& text, std::string_view part) {
  return text.find(part) != std::string::npos;
}

}  // namespace fanwire::port::testing
