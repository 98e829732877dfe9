// The client's side of SoupBinTCP, with no socket or clock of its own.
#pragma once

#include <set>

#include "feed/feed_writer.hpp"
#include "feed/holes.hpp"
#include "feed/soup_source.hpp"

namespace fanwire::feed {

/// Its caller keeps a connection open while `is_connected`, and a new one each time that turns
/// true.
class SoupClient {
 public:
  SoupClient(Stream& stream, SoupOptions options);

  /// Connects, sends heartbeats and times out.
  void on_timer(Instant now);
  /// When on_timer next has work.
  [[nodiscard]] Instant due() const noexcept;

  /// Where the next bytes from the server go. Never empty.
  [[nodiscard]] std::span<std::byte> room() noexcept { return std::span(input_).subspan(filled_); }
  /// Takes the first `size` bytes of `room`.
  void on_received(std::size_t size, Instant now);
  /// The connection has failed or closed.
  void on_lost(std::string_view reason, Instant now);

  /// What waits to be sent.
  [[nodiscard]] Bytes output() const noexcept { return as_bytes(output_); }
  void on_sent(std::size_t size) { output_.erase(0, size); }

  [[nodiscard]] bool is_connected() const noexcept { return state_ != State::waiting; }
  [[nodiscard]] FeedTotals totals() noexcept { return writer_.tally().totals(); }

 private:
  enum class State : std::uint8_t { waiting, logging_in, receiving };

  void log_in(Instant now);
  Status write_messages(Bytes& bytes);
  void on_packet(const soup::Packet& packet, Instant now);
  void on_accepted(const soup::Place& place, Instant now);
  void on_rejected(soup::Rejection reason, Instant now);
  void on_malformed(Instant now);
  bool succeeded(Status status, Instant now);
  void report(std::string_view event);

  SoupOptions options_;
  FeedWriter writer_;
  Sessions sessions_;
  Counter& logins_;
  Counter& disconnects_;

  State state_ = State::waiting;
  /// The one to ask for, or null for whichever is current.
  Session* session_;
  std::uint64_t number_ = 0;  // Of the connection's next message.
  Instant connect_at_ = Instant::min();
  Instant heard_at_ = {};
  Instant sent_at_ = {};
  unsigned failures_ = 0;
  std::set<std::string, std::less<>> reported_;  // Since the last sign of progress.

  std::vector<std::byte> input_;
  std::size_t filled_ = 0;
  std::string output_;
};

}  // namespace fanwire::feed
