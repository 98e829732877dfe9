// A made-up Nasdaq day, for the demo, tests and benchmarks. None of it is market data.
#pragma once

#include <array>
#include <vector>

#include "fanwire/types.hpp"

namespace fanwire::feed {

struct SyntheticDay {
  std::uint64_t seed = 1;
  std::uint32_t symbols = 8000;        ///< 1 to 65,535.
  std::uint64_t messages = 1'000'000;  ///< In all, with the directory and the system events.
  /// Crowds the traffic into the open and the close, as on an exchange. Otherwise it is even.
  bool bursts = false;
};

/// Gives a start event, a directory entry for each symbol, order traffic from 09:30 to 16:00, and
/// an end event. Symbols are drawn by Zipf's law. The same day always gives the same bytes.
class SyntheticItch {
 public:
  /// Throws Error if the number of symbols is out of range.
  explicit SyntheticItch(const SyntheticDay& day = {});

  /// The next ITCH 5.0 message, valid until the next call. Empty once the day is over.
  [[nodiscard]] Bytes next() noexcept;
  /// The key that a feed handler gives the message that `next` last returned.
  [[nodiscard]] std::string_view key() const noexcept;
  /// The busiest first. The stock locate of each is its index plus one.
  [[nodiscard]] const std::vector<std::string>& symbols() const noexcept { return symbols_; }

 private:
  struct Book {
    std::uint64_t last_order = 0;
    std::uint32_t price = 0;
  };

  std::uint64_t random() noexcept;
  void start(char type, std::size_t locate) noexcept;
  void put(std::uint64_t value, std::size_t size) noexcept;
  void put(std::string_view text) noexcept;
  void put_stock() noexcept;
  void trade() noexcept;

  SyntheticDay day_;
  std::vector<std::string> symbols_;
  std::vector<Book> books_;
  std::vector<std::uint16_t> zipf_;  // Locates, each as often as it is likely.
  std::uint64_t state_;
  std::uint64_t made_ = 0;
  std::uint64_t time_ns_ = 0;
  std::uint64_t step_ns_ = 0;
  std::uint64_t references_ = 0;
  std::size_t locate_ = 0;
  std::size_t size_ = 0;
  std::array<std::byte, 64> message_ = {};
};

using PacketBytes = std::vector<std::byte>;

/// Packs messages into the MoldUDP64 packets of one session.
class MoldPacker {
 public:
  /// `session` is cut or padded to ten bytes. `packet_bytes_max` includes the header.
  explicit MoldPacker(std::string_view session = "SYNTHETIC", std::uint64_t first_number = 1,
                      std::size_t packet_bytes_max = 1420);

  /// False if the packet is too full: take it, and add again. An empty packet takes any message.
  [[nodiscard]] bool add(Bytes message);
  /// The packet so far, or a heartbeat if it has no message.
  [[nodiscard]] PacketBytes take();
  /// Call it after the last `take`.
  [[nodiscard]] PacketBytes end_of_session();

 private:
  std::size_t packet_bytes_max_;
  PacketBytes packet_;
  std::uint64_t first_number_;
  std::uint16_t count_ = 0;
};

/// The whole day in full packets, without an end of session.
[[nodiscard]] std::vector<PacketBytes> mold_packets(const SyntheticDay& day,
                                                    MoldPacker packer = MoldPacker());

/// Writes the day as an ITCH BinaryFILE. Throws Error.
void write_binary_file(const SyntheticDay& day, const std::filesystem::path& path);

}  // namespace fanwire::feed
