#pragma once

#include <gtest/gtest.h>

#include "feed/feed_handler.hpp"
#include "fixtures.hpp"
#include "scratch_dir.hpp"

namespace fanwire::feed::fixtures {

/// A handler on a real stream, with a clock that the test moves.
class FeedHandlerTest : public ::testing::Test {
 protected:
  void SetUp() override {
    options.silence_wait = {};
    start();
  }

  /// Stops the engine without finishing the feed, and starts another.
  void start() {
    handler.reset();
    engine.emplace(EngineOptions{.dir = dir.path()});
    stream = &engine->open(name, {.segment_bytes = segment_bytes_min});
    options.clock = [this] { return now; };
    options.log = [this](std::string_view line) { log.append(line).append("\n"); };
    handler.emplace(*stream, options);
  }

  /// On the line that `on_line` names.
  void send(std::span<const std::string> packets) {
    std::vector<port::Datagram> burst;
    for (const std::string& packet : packets) burst.push_back({as_bytes(packet), {}, {}});
    handler->on_datagrams(burst, on_line);
  }
  void send(const std::string& packet) { send({&packet, 1}); }
  void send(const std::string& session, std::uint64_t first, std::uint64_t last) {
    send(mold_packet(session, first, numbered(first, last)));
  }
  void pass(std::chrono::nanoseconds time) {
    now += time;
    handler->on_timer();
  }
  [[nodiscard]] Contents contents() const { return read_stream(name, dir.path()); }
  [[nodiscard]] bool logged(std::string_view text) const { return log.find(text) != log.npos; }

  ScratchDir dir;
  std::string name = "s";
  std::chrono::nanoseconds now = std::chrono::hours(1);
  std::size_t on_line = 0;
  std::string log;
  FeedOptions options;
  std::optional<Engine> engine;
  Stream* stream = nullptr;
  std::optional<FeedHandler> handler;
};

}  // namespace fanwire::feed::fixtures
