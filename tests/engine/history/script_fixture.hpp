// A stream that plays a script, and seeded questions to put to it.
#pragma once

#include <deque>

#include "engine/fixture.hpp"
#include "engine/history/audit.hpp"
#include "engine/history/seed.hpp"
#include "engine/history/stored.hpp"

namespace fanwire::testing {

class ScriptTest : public EngineTest, public ::testing::WithParamInterface<std::uint64_t> {
 protected:
  static constexpr TimeNs year_2019 = 1'550'000'000'000'000'000;

  explicit ScriptTest(const Script::Shape& shape)
      : random(seed_for(GetParam())), script(random, shape) {}

  /// Plays the rest of the script, under several engines in turn.
  void play_with_restarts(const StreamOptions& options = small) {
    for (Sequence through = 0; through < script.last();) {
      through += random.one_in(4) ? random.below(3) : random.below(script.last() * 2 / 3);
      script.play(host(options), through);
    }
  }

  /// Keys and prefixes, and a range that does not run backwards. Its ends favour `landmarks`.
  SubscribeOptions any_question() {
    SubscribeOptions options = any_keys();
    const Sequence one = any_sequence();
    const Sequence other = random.one_in(4) ? any_sequence() : near(one + random.any_scale(13));
    const Step& first = script.message(std::min(one, other));
    const Step& last = script.message(std::max(one, other));
    const auto jitter = [&] { return static_cast<TimeNs>(random.below(2)); };
    const std::array starts{Position::sequence(first.sequence), Position::time(first.time),
                            Position::time(first.time - 1), any_number_until(first)};
    options.from = random.pick(starts);
    if (random.one_in(10)) options.from = Position::earliest();
    if (random.one_in(20) && first.time < last.time) options.from = Position::time(first.time + 1);
    // A time that the range starts amid would end it before its start.
    const TimeNs end_time = std::max(last.time + jitter(), first.time + 1);
    options.until = random.one_in(2) ? Position::sequence(last.sequence) : Position::time(end_time);
    if (random.one_in(20)) options.until = Position::now();
    return options;
  }

  SubscribeOptions any_keys() {
    const auto any_key = [&] {
      const std::string& key = script.keys[script.message(any_sequence()).key];
      return key.empty() ? "never published" : key;
    };
    SubscribeOptions options = with_dir();
    if (random.one_in(4)) return options;
    if (random.one_in(4)) return with_dir({.keys = {script.keys[Script::rare_key]}});
    for (auto n = random.any_scale(5); n > 0; --n) options.keys.push_back(any_key());
    for (auto n = random.any_scale(2); n > 0; --n) {
      options.prefixes.push_back(any_key().substr(0, 1 + random.below(8)));
    }
    if (options.keys.empty()) options.keys.emplace_back("never published");
    return options;
  }

  /// Polls each subscription, whose tag is its place among `audits`, to its end.
  static void finish(Poller& poller, std::deque<Audit>& audits) {
    while (!poller.done()) {
      if (poll(poller, audits) != 0 || poller.wait(std::chrono::seconds(30))) continue;
      for (const Audit& audit : audits) {
        if (audit.ended_at == 0) audit.fail("it never ended");
      }
    }
  }
  static std::size_t poll(Poller& poller, std::deque<Audit>& audits) {
    const auto pass_on = [&](const auto& item) { audits[item.tag](item); };
    return poller.poll(pass_on, pass_on);
  }
  void ask(Poller& poller, std::deque<Audit>& audits, SubscribeOptions options, Held held) const {
    options.tag = audits.size();
    const Audit& audit = audits.emplace_back(script, options, held);
    try {
      poller.subscribe(name, options);
    } catch (const Error& error) {
      audit.fail(error.what());
    }
  }

  [[nodiscard]] std::vector<StoredSegment> segments() const { return segments_in(file("")); }

  Random random;
  Script script;
  std::vector<Sequence> landmarks{1, script.last()};

 private:
  Sequence near(Sequence sequence) {
    return std::clamp<Sequence>(sequence + random.below(5), 3, script.last() + 2) - 2;
  }
  Sequence any_sequence() {
    if (random.one_in(3)) return near(random.pick(landmarks));
    auto step = script.steps_from(1 + random.below(script.last()));
    if (random.one_in(3)) {
      while (step + 1 != script.steps.end() && step->is_message()) ++step;
    }
    return near(step->sequence);
  }
  /// The message's own number, or one before it that may be in a gap or before the source began.
  Position any_number_until(const Step& message) {
    if (message.source == 0) return Position::sequence(message.sequence);
    return Position::source(std::string(Script::sources.at(message.source)),
                            message.number - std::min(random.any_scale(4), message.number - 1));
  }
};

}  // namespace fanwire::testing
