#include "feed/synthetic_itch.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <system_error>

#include "feed/calendar.hpp"
#include "feed/layouts.hpp"
#include "feed/mold.hpp"

namespace fanwire::feed {
namespace {

constexpr std::uint32_t symbols_max = 65'535;
// Enough for the rarest of the most symbols to have an entry.
constexpr std::size_t zipf_entries = std::size_t{1} << 20;
constexpr std::uint64_t directory_ns = 3 * hour_ns;
constexpr std::uint64_t open_ns = 19 * hour_ns / 2;
constexpr std::uint64_t close_ns = 16 * hour_ns;

// Roughly the mix of a Nasdaq day: most orders are added and then deleted or replaced.
constexpr auto type_mix = [] {
  constexpr std::array<std::pair<char, int>, 9> shares = {{{'A', 110},
                                                           {'D', 106},
                                                           {'U', 22},
                                                           {'E', 7},
                                                           {'X', 3},
                                                           {'I', 3},
                                                           {'F', 2},
                                                           {'P', 2},
                                                           {'C', 1}}};
  std::array<char, 256> types = {};
  std::size_t filled = 0;
  for (const auto& [type, share] : shares) {
    for (int i = 0; i < share; ++i) types.at(filled++) = type;
  }
  return types;
}();
static_assert(type_mix.back() != 0);

/// When a day with bursts has had `share` of its traffic. A hundredth of it comes in the first
/// second and a half, which for 300 million messages is Nasdaq's peak of 2 million a second.
std::uint64_t bursty_time_ns(double share) noexcept {
  struct Corner {
    double share;
    std::uint64_t time_ns;
  };
  constexpr std::uint64_t peak_ns = 1'500'000'000;
  static constexpr std::array<Corner, 6> corners{{{0, open_ns},
                                                  {0.01, open_ns + peak_ns},
                                                  {0.15, open_ns + hour_ns / 4},
                                                  {0.8, close_ns - hour_ns / 4},
                                                  {0.99, close_ns - peak_ns},
                                                  {1, close_ns}}};
  const Corner* to = &corners[1];
  while (to->share < share) ++to;
  const Corner& from = to[-1];
  const double way = (share - from.share) / (to->share - from.share);
  return from.time_ns +
         static_cast<std::uint64_t>(way * static_cast<double>(to->time_ns - from.time_ns));
}

/// Four letters, distinct for each index, and spread over the alphabet.
std::string symbol_for(std::size_t index) {
  std::string symbol;
  for (std::size_t digits = index * 104'729; symbol.size() < 4; digits /= 26) {
    symbol += static_cast<char>('A' + digits % 26);
  }
  return symbol;
}

void append_block(std::vector<std::byte>& blocks, Bytes message) {
  const std::size_t at = blocks.size();
  blocks.resize(at + length_bytes + message.size());
  mold::write_block(&blocks[at], message);
}

}  // namespace

SyntheticItch::SyntheticItch(const SyntheticDay& day) : day_(day), state_(day.seed) {
  if (day.symbols == 0 || day.symbols > symbols_max) {
    throw Error(fmt::format("an ITCH day has 1 to {} symbols, not {}", symbols_max, day.symbols));
  }
  double total = 0;
  for (std::uint32_t rank = 1; rank <= day.symbols; ++rank) total += 1.0 / rank;
  double sum = 0;
  for (std::uint32_t rank = 1; rank <= day.symbols; ++rank) {
    symbols_.push_back(symbol_for(rank - 1));
    books_.push_back({.price = static_cast<std::uint32_t>(500 + random() % 30'000) * 100});
    sum += 1.0 / rank;
    zipf_.resize(static_cast<std::size_t>(sum / total * zipf_entries),
                 static_cast<std::uint16_t>(rank));
  }
  step_ns_ = (close_ns - open_ns) / std::max<std::uint64_t>(day.messages, 1);
}

Bytes SyntheticItch::next() noexcept {
  if (made_ == day_.messages) return {};
  const std::uint64_t index = made_++;
  if (index == 0 || made_ == day_.messages) {
    time_ns_ = index == 0 ? directory_ns : close_ns;
    start('S', 0);
    put(index == 0 ? "O" : "C");
  } else if (index <= day_.symbols) {
    time_ns_ += 1000;
    start('R', index);
    put_stock();
    put("QN");
    put(100, 4);
    put("NCZ PNN2N");
    put(0, 4);
    put("N");
  } else {
    const std::uint64_t traded = index - day_.symbols - 1;
    time_ns_ = day_.bursts ? bursty_time_ns(static_cast<double>(traded) /
                                            static_cast<double>(day_.messages - day_.symbols))
                           : open_ns + traded * step_ns_;
    trade();
  }
  return {message_.data(), size_};
}

std::string_view SyntheticItch::key() const noexcept {
  return locate_ == 0 ? std::string_view() : symbols_[locate_ - 1];
}

// SplitMix64: the standard library's distributions differ between implementations.
std::uint64_t SyntheticItch::random() noexcept {
  std::uint64_t bits = state_ += 0x9E37'79B9'7F4A'7C15;
  bits = (bits ^ bits >> 30) * 0xBF58'476D'1CE4'E5B9;
  bits = (bits ^ bits >> 27) * 0x94D0'49BB'1331'11EB;
  return bits ^ bits >> 31;
}

inline void SyntheticItch::put(std::uint64_t value, std::size_t size) noexcept {
  store_big(&message_[size_], value, size);
  size_ += size;
}

inline void SyntheticItch::put(std::string_view text) noexcept {
  std::memcpy(&message_[size_], text.data(), text.size());
  size_ += text.size();
}

inline void SyntheticItch::put_stock() noexcept {
  put({key().data(), 4});
  put("    ");
}

void SyntheticItch::start(char type, std::size_t locate) noexcept {
  locate_ = locate;
  size_ = 0;
  put({&type, 1});
  put(locate, 2);
  put(0, 2);
  put(time_ns_, 6);
}

void SyntheticItch::trade() noexcept {
  const std::uint64_t bits = random();
  const std::size_t locate = zipf_[(bits >> 32) * zipf_.size() >> 32];
  Book& book = books_[locate - 1];
  const char type = book.last_order == 0 ? 'A' : type_mix[bits & 0xFF];
  const bool buys = (bits >> 8 & 1) != 0;
  const std::uint64_t shares = 100 * (1 + (bits >> 9 & 7));
  const std::uint64_t away = 100 * (1 + (bits >> 12 & 15));
  const std::uint64_t price = buys ? book.price - away : book.price + away;

  start(type, locate);
  switch (type) {
    case 'A':
    case 'F':
    case 'P':
      if (type != 'P') book.last_order = ++references_;
      put(type == 'P' ? 0 : book.last_order, 8);
      put(buys ? "B" : "S");
      put(shares, 4);
      put_stock();
      put(price, 4);
      if (type == 'F') put("SYNT");
      if (type == 'P') put(++references_, 8);
      break;
    case 'U':
      put(book.last_order, 8);
      book.last_order = ++references_;
      put(book.last_order, 8);
      put(shares, 4);
      put(price, 4);
      break;
    case 'I':
      put(shares * 50, 8);
      put(shares, 8);
      put(buys ? "B" : "S");
      put_stock();
      for (int prices = 0; prices < 3; ++prices) put(price, 4);
      put("CL");
      break;
    default:
      put(book.last_order, 8);
      if (type != 'D') put(100, 4);
      if (type == 'E' || type == 'C') put(++references_, 8);
      if (type == 'C') {
        put("Y");
        put(price, 4);
      }
  }
}

MoldPacker::MoldPacker(std::string_view session, std::uint64_t first_number,
                       std::size_t packet_bytes_max)
    : packet_bytes_max_(packet_bytes_max),
      packet_(mold::header_bytes, std::byte{' '}),
      first_number_(first_number) {
  std::ranges::copy(as_bytes(session.substr(0, mold::session_bytes)), packet_.begin());
}

bool MoldPacker::add(Bytes message) {
  const bool full = packet_.size() + length_bytes + message.size() > packet_bytes_max_ ||
                    count_ + 1 == mold::end_of_session;
  if (full && count_ != 0) return false;
  append_block(packet_, message);
  ++count_;
  return true;
}

PacketBytes MoldPacker::take() {
  store_big(&packet_[mold::number_offset], first_number_, 8);
  store_big(&packet_[mold::count_offset], count_, 2);
  PacketBytes packet = packet_;
  packet_.resize(mold::header_bytes);
  first_number_ += count_;
  count_ = 0;
  return packet;
}

PacketBytes MoldPacker::end_of_session() {
  PacketBytes packet = take();
  store_big(&packet[mold::count_offset], mold::end_of_session, 2);
  return packet;
}

std::vector<PacketBytes> mold_packets(const SyntheticDay& day, MoldPacker packer) {
  std::vector<PacketBytes> packets;
  SyntheticItch itch(day);
  for (Bytes message = itch.next(); !message.empty(); message = itch.next()) {
    while (!packer.add(message)) packets.push_back(packer.take());
  }
  if (day.messages != 0) packets.push_back(packer.take());
  return packets;
}

void write_binary_file(const SyntheticDay& day, const std::filesystem::path& path) {
  constexpr std::size_t chunk_bytes = std::size_t{1} << 18;
  SyntheticItch itch(day);
  std::ofstream file(path, std::ios::binary);
  std::vector<std::byte> chunk;
  for (Bytes message = itch.next(); file && !message.empty();) {
    for (chunk.clear(); chunk.size() < chunk_bytes && !message.empty(); message = itch.next()) {
      append_block(chunk, message);
    }
    file << as_text(chunk);
  }
  file.close();
  if (!file) {
    throw Error(
        fmt::format("cannot write {}: {}", path.string(), std::generic_category().message(errno)));
  }
}

}  // namespace fanwire::feed
