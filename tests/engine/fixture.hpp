// What the engine's tests share.
#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <mutex>
#include <string>
#include <vector>

#include "fanwire/fanwire.hpp"
#include "scratch_dir.hpp"

namespace fanwire::testing {

using Lines = std::vector<std::string>;

/// Fails the test, by throwing, if `condition` does not come true within a minute.
void eventually(const std::function<bool()>& condition);
/// The text of the Error that `action` throws, or "no error".
std::string error_of(const std::function<void()>& action);
::testing::AssertionResult contains(const std::string& text, std::string_view part);

/// "7 AAPL payload" for a message; "caught_up 7" or "gap 7 feed 100+3" for an event.
std::string line_of(const Message& message);
std::string line_of(const Event& event);

/// Polls until `count` more messages and events have come, or the poller is done.
Lines take(Poller& poller, std::size_t count);

/// Checks that numbered messages (see EngineTest::publish_numbered) come whole, in order and once.
struct Tally {
  /// It expects every `step`th sequence from `first`.
  explicit Tally(Sequence first = 1, Sequence its_step = 1) : next(first), step(its_step) {}
  /// Polls until the message `last` has come. Throws on any fault, so that a child can use it.
  void read_through(Poller& poller, Sequence last);

  Sequence next;
  Sequence step;
  Lines events;
};

class EngineTest : public ::testing::Test {
 protected:
  static constexpr const char* name = "ticks";
  static constexpr StreamOptions small{.segment_bytes = segment_bytes_min};

  /// Closes any engine, and starts one.
  Stream& host(const StreamOptions& options = small);
  void close() { engine_.reset(); }
  [[nodiscard]] Engine& engine() { return *engine_; }

  [[nodiscard]] SubscribeOptions with_dir(SubscribeOptions options = {}) const;
  [[nodiscard]] Subscriber subscribe(const SubscribeOptions& options = {},
                                     Wait wait = Wait::futex) const;
  /// Subscribes, and takes the events `subscribed` and `caught_up`.
  [[nodiscard]] Subscriber subscribe_live(const SubscribeOptions& options = {},
                                          Wait wait = Wait::futex) const;
  /// Every message and event from `from` to the present end.
  [[nodiscard]] Lines history(SubscribeOptions options = {},
                              Position from = Position::earliest()) const;

  /// Each message's payload is its sequence, and its key is "odd" or "even".
  static void publish_numbered(Stream& stream, std::size_t count, std::size_t burst = 1);

  [[nodiscard]] StreamStat stat() const { return read_stat(name, dir()); }
  [[nodiscard]] const std::filesystem::path& dir() const { return scratch_.path(); }
  [[nodiscard]] std::filesystem::path file(std::string_view file_name) const {
    return dir() / name / file_name;
  }
  [[nodiscard]] std::string logged();

 private:
  ScratchDir scratch_;
  std::mutex log_mutex_;
  std::string log_;
  std::unique_ptr<Engine> engine_;
};

}  // namespace fanwire::testing
