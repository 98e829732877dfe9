// A stream with outputs, whose synthetic messages each hold the number that they should go out
// with.
#pragma once

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "fanwire/inspect.hpp"
#include "feed/notes.hpp"
#include "out/context.hpp"
#include "out/outputs.hpp"
#include "scratch_dir.hpp"

namespace fanwire::out {

using namespace std::chrono_literals;

inline constexpr auto patience = 60s;
inline constexpr std::uint32_t loopback = 0x7F00'0001;

class OutputTest : public testing::Test {
 protected:
  OutputTest() {
    options.dir = dir_.path();
    options.log = [](std::string_view) {};
    open();
  }

  /// Closes the stream, if it is open, and opens it again.
  void open(StreamOptions given = {}) {
    outputs.reset();
    engine_.emplace(EngineOptions{.dir = dir_.path()});
    given.segment_bytes = segment_bytes_min;
    stream = &engine_->open("s", given);
  }
  void start() { outputs.emplace(*stream, options); }
  /// Starts on a feed that then brings messages 1 to 3 of the session A.
  void start_in_session_a() {
    options.has_feed = true;
    start();
    begin_session("A", 1);
    publish(1, 3);
  }

  /// The name of the stream's own session.
  std::string own() {
    return std::string(text_of(session_of(read_range("s", options.dir).epochs.back())));
  }

  void publish(std::uint64_t first, std::uint64_t last, std::size_t size = 0) {
    Batch batch = stream->batch();
    for (std::uint64_t number = first; number <= last; ++number) {
      check(batch.publish("K", fmt::format("{:{}}", number, std::max<std::size_t>(size, 1))));
    }
  }
  /// What a feed handler journals for a MoldUDP64 session.
  void begin_session(const std::string& name, std::uint64_t number) {
    const std::string source = "mold/" + name;
    Batch batch = stream->batch();
    check(batch.begin_source(source, number));
    check(batch.note(feed::notes::source, source));
    check(batch.note(std::string(feed::notes::session) + source, "0"));
  }
  void lose(std::uint64_t first, std::uint64_t last) {
    check(stream->batch().gap(first, last + 1 - first));
  }
  /// A message that no feed numbered, in the middle of a session.
  void interject(const std::string& session, std::uint64_t next_number) {
    check(stream->batch().begin_source("", 0));
    check(stream->publish("K", "aside"));
    begin_session(session, next_number);
  }

  /// Publishes 9,000 messages, and starts with only the last segment of them.
  void start_after_retention() {
    publish(1, 9'000, 1000);
    open({.retain = {.count = 1}});
    start();
    await([&] { return read_range("s", options.dir).first_seq > 8000; });
  }

  /// Polls the outputs meanwhile.
  template <class Condition>
  void await(const Condition& holds) {
    const auto deadline = std::chrono::steady_clock::now() + patience;
    while (!holds()) {
      if (std::chrono::steady_clock::now() > deadline) throw Error("gave up waiting");
      if (outputs->poll() != 0) continue;
      pollfd watched{outputs->wakeup().descriptor, POLLIN, 0};
      const timespec pause{0, 100'000};
      ppoll(&watched, 1, &pause, nullptr);
    }
  }
  void await_count(std::string_view counter, std::uint64_t value) {
    await([&] { return stream->counter(counter).value() >= value; });
    EXPECT_EQ(stream->counter(counter).value(), value) << counter;
  }

 private:
  ScratchDir dir_;
  std::optional<Engine> engine_;

 protected:
  Stream* stream = nullptr;
  OutputOptions options;
  std::optional<Outputs> outputs;
};

}  // namespace fanwire::out
