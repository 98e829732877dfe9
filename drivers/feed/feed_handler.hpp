// Turns the datagrams of an exchange feed into the messages of a stream.
#pragma once

#include <memory>

#include "feed/feed_options.hpp"
#include "port/port.hpp"

namespace fanwire::feed {

class Decoder;

/// Knows MoldUDP64 and IEX-TP by content. It journals each message once, in the feed's order and
/// under its symbol, and goes on from where the stream's journal left off.
///
/// It runs on the sequencer's thread, which must publish nothing else to the stream: that would
/// count towards the feed's position. Other processes may. Make one for each opening of a stream.
class FeedHandler {
 public:
  explicit FeedHandler(Stream& stream, FeedOptions options = {});
  /// For another protocol instead: see decoder.hpp. Throws Error if its name will not do.
  FeedHandler(Stream& stream, FeedOptions options, std::unique_ptr<Decoder> decoder);
  FeedHandler(const FeedHandler&) = delete;
  FeedHandler& operator=(const FeedHandler&) = delete;
  ~FeedHandler();

  /// Takes one burst from a line, which is an index into FeedOptions::lines.
  void on_datagrams(std::span<const port::Datagram> burst, std::size_t line = 0);

  /// The next datagram for the re-request server, valid until the next call; or else empty.
  [[nodiscard]] Bytes take_request() noexcept;
  /// Takes what each poll of the port that sends the requests brings, even if that is nothing.
  void on_answers(std::span<const port::Datagram> burst, port::Endpoint server = {});

  /// Call it now and then, just after a poll of that line has brought nothing. It notices silent
  /// lines, and gives up on holes whose wait is over once no line can have them unread.
  void on_idle(std::size_t line);
  /// The same, for a caller that has just found every port empty.
  void on_timer();

  /// How soon the calls above have work, for Input::Wakeup::within. Empty if nothing waits.
  [[nodiscard]] std::optional<std::chrono::nanoseconds> due_in() const;

  /// Call it when no more will come, and before closing the stream: every hole becomes a gap, and
  /// what waited behind it is journalled. Throws Error if the journal cannot take that.
  void finish();

  /// Not `ok` while the journal refuses messages, as on a full disk. That is logged and retried.
  /// Packets wait meanwhile, and those that overflow FeedOptions::held_bytes_max become a gap.
  Status status() const noexcept;

  [[nodiscard]] FeedTotals totals() const noexcept;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace fanwire::feed
