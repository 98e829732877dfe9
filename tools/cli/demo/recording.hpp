// What the demo sends: a feed's packets, and the messages that they should turn into.
#pragma once

#include <deque>
#include <vector>

#include "feed/file_source.hpp"
#include "port/port.hpp"

namespace fanwire::cli::demo {

/// All is held in memory, so of a longer file only the start is taken.
inline constexpr std::size_t messages_max = 1'000'000;

struct SentMessage {
  std::string_view key;
  Bytes payload;
};

struct Recording {
  std::vector<SentMessage> messages;
  std::vector<port::Datagram> packets;  ///< In feed order.
  /// For each packet, how many messages it and those before it bring.
  std::vector<std::size_t> totals;
  bool shortened = false;
  bool complete = true;  ///< False if the file is cut short or has holes.

  /// A copy that lives as long as the recording.
  Bytes keep(Bytes bytes);

 private:
  std::deque<std::vector<std::byte>> storage_;
};

[[nodiscard]] Recording record_synthetic_day();

/// The messages are those that `import` finds, for which it makes a stream in FileOptions::dir. A
/// capture gives its own packets, and an ITCH file is packed as MoldUDP64. Throws Error.
[[nodiscard]] Recording record_file(const feed::FileOptions& options);

}  // namespace fanwire::cli::demo
