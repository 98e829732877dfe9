// Sends a stream out as MoldUDP64 and SoupBinTCP.
#pragma once

#include <memory>

#include "out/options.hpp"

namespace fanwire::out {

/// The outputs read the journal as subscribers, on threads of their own, so the sequencer never
/// waits for them. Every call here is for the sequencer's thread. Only with
/// OutputOptions::ports_are_polled is there anything to poll.
class Outputs final : public Input {
 public:
  /// Make it once the stream is open and before anything is published: MoldUDP64 starts with the
  /// next message. Throws Error.
  Outputs(Stream& stream, OutputOptions options);
  Outputs(const Outputs&) = delete;
  Outputs& operator=(const Outputs&) = delete;
  /// Destroy it before the stream is closed. Without `finish`, it just stops.
  ~Outputs() override;

  /// Moves a burst between each port and its output's thread.
  std::size_t poll() override;
  [[nodiscard]] Wakeup wakeup() override;

  /// Says that a feed's session is current, and at this number, before any message shows it.
  void begin_session(std::string_view source, std::uint64_t next_number);
  /// Says that the session is over after the stream's last message so far: the feed has ended it,
  /// or the files have been played. No batch may be open.
  void end_session();

  /// For a clean stop: sends what is left, for two seconds at most, and ends the session unless it
  /// is a feed's or an origin's, which goes on without this engine.
  void finish();

  /// Where the SoupBinTCP server listens. There must be one.
  [[nodiscard]] port::Endpoint soup_endpoint() const noexcept;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace fanwire::out
