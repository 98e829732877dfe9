// Synthetic feeds, built apart from the decoders, and a way to read back what a stream holds.
#pragma once

#include <string>
#include <vector>

#include "fanwire/types.hpp"

namespace fanwire::feed::fixtures {

using Strings = std::vector<std::string>;
/// The first number and the count.
using Gaps = std::vector<std::pair<std::uint64_t, std::uint64_t>>;

std::string big(std::uint64_t value, std::size_t size);
std::string little(std::uint64_t value, std::size_t size);
std::string padded(std::string text, std::size_t size);

std::string itch_add(std::uint16_t locate, const std::string& stock, std::uint64_t time_of_day = 0);
std::string itch_delete(std::uint16_t locate, std::uint64_t time_of_day = 0);
std::string iex_halt(const std::string& symbol, TimeNs time = 0);

/// Messages after their big-endian lengths: a BinaryFILE, or the body of a MoldUDP64 packet.
std::string blocks(const Strings& messages);
std::string mold_packet(const std::string& session, std::uint64_t first, const Strings& messages);
std::string mold_end(const std::string& session, std::uint64_t next);
std::string iex_packet(std::uint64_t first, TimeNs send_time, const Strings& messages,
                       std::uint16_t protocol = 0x8003);

/// Distinct ITCH messages that stand for the numbers `first` to `last`.
Strings numbered(std::uint64_t first, std::uint64_t last);

/// A synthetic day on two lines that pack it differently, and lose, repeat and delay packets.
struct DamagedFeed {
  /// A packet is delayed by the time of up to `disorder` messages.
  DamagedFeed(std::uint64_t seed, std::size_t disorder);

  Strings packets;
  /// The messages of which a copy survives, and the holes between them.
  Strings payloads;
  Gaps gaps;
};

struct Contents {
  Strings keys;
  Strings payloads;
  std::vector<TimeNs> times;
  Gaps gaps;
};
Contents read_stream(const std::string& name, const std::filesystem::path& dir);

}  // namespace fanwire::feed::fixtures
