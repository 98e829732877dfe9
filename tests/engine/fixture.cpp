#include "engine/fixture.hpp"

#include <fmt/core.h>

#include <thread>

namespace fanwire::testing {
namespace {

constexpr std::chrono::seconds patience{60};

void wait_or_throw(Poller& poller) {
  if (!poller.wait(patience) && !poller.done()) throw std::runtime_error("nothing more came");
}

}  // namespace

void eventually(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) throw std::runtime_error("it never happened");
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

std::string error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

::testing::AssertionResult contains(const std::string& text, std::string_view part) {
  if (text.find(part) != std::string::npos) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << "'" << text << "' lacks '" << part << "'";
}

std::string line_of(const Message& message) {
  return fmt::format("{} {} {}", message.sequence, message.key(), message.text());
}

std::string line_of(const Event& event) {
  static constexpr std::array kinds{"subscribed",  "caught_up", "changed", "gap", "engine_lost",
                                    "engine_back", "stalled",   "resumed", "end", "failed"};
  static constexpr std::array causes{"", "feed", "removed", "damaged", "torn"};
  std::string line =
      fmt::format("{} {}", kinds.at(static_cast<std::size_t>(event.kind)), event.sequence);
  if (event.kind == Event::Kind::gap) {
    line += fmt::format(" {} {}+{}", causes.at(static_cast<std::size_t>(event.gap.cause)),
                        event.gap.first, event.gap.count);
  }
  return event.reason.empty() ? line : line + " " + event.reason;
}

Lines take(Poller& poller, std::size_t count) {
  // Stops in the middle of a poll, which must then go on from there.
  struct Enough {};
  Lines lines;
  const auto keep = [&](const auto& item) {
    lines.push_back(line_of(item));
    if (lines.size() == count) throw Enough{};
  };
  try {
    while (!poller.done()) {
      if (poller.poll(keep, keep) == 0) wait_or_throw(poller);
    }
  } catch (const Enough&) {
    return lines;
  }
  return lines;
}

void Tally::read_through(Poller& poller, Sequence last) {
  const auto on_message = [&](const Message& message) {
    Sequence number = 0;
    std::memcpy(&number, message.payload.data(), sizeof(number));
    if (message.sequence != next || number != next ||
        message.key() != (next % 2 != 0 ? "odd" : "even")) {
      throw std::runtime_error(fmt::format("expected {}, got {}", next, message.sequence));
    }
    next += step;
  };
  while (next <= last) {
    if (poller.done()) throw std::runtime_error("the subscription ended early");
    if (poller.poll(on_message, [&](const Event& e) { events.push_back(line_of(e)); }) == 0) {
      wait_or_throw(poller);
    }
  }
}

Stream& EngineTest::host(const StreamOptions& given) {
  close();
  StreamOptions options = given;
  // NOLINTNEXTLINE(concurrency-mt-unsafe): no test changes this variable.
  if (const char* workers = std::getenv("FANWIRE_TEST_WORKERS")) {
    options.workers = static_cast<unsigned>(std::stoul(workers));
  }
  engine_ = std::make_unique<Engine>(EngineOptions{.dir = dir(), .log = [&](std::string_view line) {
                                                     const std::scoped_lock lock(log_mutex_);
                                                     log_.append(line).append("\n");
                                                   }});
  return engine_->open(name, options);
}

SubscribeOptions EngineTest::with_dir(SubscribeOptions options) const {
  options.dir = dir();
  return options;
}

Subscriber EngineTest::subscribe(const SubscribeOptions& options, Wait wait) const {
  return Subscriber(name, with_dir(options), wait);
}

Subscriber EngineTest::subscribe_live(const SubscribeOptions& options, Wait wait) const {
  Subscriber subscriber = subscribe(options, wait);
  const Lines events = take(subscriber, 2);
  EXPECT_TRUE(contains(events.at(0), "subscribed"));
  EXPECT_TRUE(contains(events.at(1), "caught_up"));
  return subscriber;
}

Lines EngineTest::history(SubscribeOptions options, Position from) const {
  options.from = std::move(from);
  options.until = Position::now();
  Subscriber subscriber = subscribe(options);
  Lines lines = take(subscriber, SIZE_MAX);
  EXPECT_TRUE(contains(lines.front(), "subscribed"));
  EXPECT_TRUE(contains(lines.back(), "end"));
  return {lines.begin() + 1, lines.end() - 1};
}

void EngineTest::publish_numbered(Stream& stream, std::size_t count, std::size_t burst) {
  const std::array keys{stream.key("even"), stream.key("odd")};
  Sequence sequence = stream.last_sequence();
  Batch batch = stream.batch();
  for (std::size_t i = 1; i <= count; ++i) {
    const std::array<Sequence, 5> payload{++sequence};
    check(batch.publish(keys.at(sequence % 2), Bytes(std::as_bytes(std::span(payload)))));
    if (i % burst == 0) batch.commit();
  }
}

std::string EngineTest::logged() {
  const std::scoped_lock lock(log_mutex_);
  return log_;
}

}  // namespace fanwire::testing
