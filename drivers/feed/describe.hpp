// Showing feed messages to people.
#pragma once

#include <bit>
#include <map>
#include <vector>

#include "feed/wire.hpp"

namespace fanwire::feed {

/// What a stream's notes say of the feeds that it has carried.
struct FeedInfo {
  bool itch = false;
  bool iex = false;
  std::string time_zone = {};  ///< The exchange's, by its IANA name. Empty if there is no feed.
  /// The source name of each MoldUDP64 or IEX-TP session, as Position::source takes it.
  std::vector<std::string> sessions = {};
};

/// `notes` is what read_notes gives.
[[nodiscard]] FeedInfo feed_info(const std::map<std::string, std::string, std::less<>>& notes);

/// The sessions that `text` names: by a whole source name, or else by what the exchange calls the
/// session, which is MoldUDP64's ten characters or IEX-TP's number. An IEX-TP session whose numbers
/// restarted is several.
[[nodiscard]] std::vector<std::string> find_sessions(const FeedInfo& feed, std::string_view text);

/// The value of a field of 1 to 8 bytes.
[[nodiscard]] inline std::uint64_t number_in(Bytes field, std::endian order) {
  // In pieces that may overlap, since a copy of an odd size would pass through memory.
  const auto piece = [&]<class Piece>(Piece, std::size_t at) {
    return std::uint64_t{load_little<Piece>(&field[at])} << 8 * at;
  };
  const std::size_t size = field.size();
  const std::uint64_t value = size == 8 ? piece(std::uint64_t{}, 0)
                              : size >= 4
                                  ? piece(std::uint32_t{}, 0) | piece(std::uint32_t{}, size - 4)
                                  : piece(std::uint8_t{}, 0) | piece(std::uint8_t{}, size / 2) |
                                        piece(std::uint8_t{}, size - 1);
  return order == std::endian::little ? value : __builtin_bswap64(value) >> (64 - 8 * field.size());
}

/// Appends the message's name and fields to `line`, in printable ASCII, as in
/// `AddOrder locate=7 tracking=0 time=09:30:00.000000125 order=42 side=B shares=100 ...`.
/// Returns false and appends nothing if the payload is no known message of those feeds.
bool describe(const FeedInfo& feed, Bytes payload, std::string& line);

inline constexpr std::size_t description_bytes_max = 1024;

/// The same, into `description_bytes_max` bytes at `out`. Returns the end of the text, or null.
[[nodiscard]] char* describe(const FeedInfo& feed, Bytes payload, char* out) noexcept;

}  // namespace fanwire::feed
