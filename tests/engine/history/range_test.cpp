// Any keys, from any position until any other, give what a linear scan of the script gives.
#include "engine/history/script_fixture.hpp"

namespace fanwire::testing {
namespace {

using Kind = Position::Kind;

class RangeTest : public ScriptTest {
 protected:
  using ScriptTest::ScriptTest;

  /// Puts seeded questions to a journal that holds the whole script, bar what retention removed.
  void ask_many(std::size_t count) {
    for (const StoredSegment& segment : segments()) landmarks.push_back(segment.first);
    const Held held{segments().front().first, script.last()};
    const Range range = read_range(name, dir());
    EXPECT_EQ(std::tuple(range.first_seq, range.last_seq, range.first_time, range.last_time),
              std::tuple(held.first, held.last, script.message(held.first).time,
                         script.message(held.last).time));

    std::vector<SubscribeOptions> questions{
        with_dir({.keys = {script.keys[Script::rare_key]},
                  .from = Position::sequence(1),
                  .until = Position::now()}),
        with_dir({.from = Position::now(), .until = Position::now()})};
    while (questions.size() < count) {
      SubscribeOptions& options = questions.emplace_back(any_question());
      if (random.one_in(10)) options.from = Position::snapshot();
      if (options.from.kind == Kind::snapshot ||
          (options.from.kind == Kind::earliest && held.first > 1)) {
        options.until = Position::now();
      }
      // The model does not know which segment holds the control records at a boundary.
      if (options.from.kind == Kind::source && held.first > 1 &&
          !script.steps_from(held.first)->is_message()) {
        options.from = Position::sequence(1);
      }
    }
    Poller poller;
    std::deque<Audit> audits;
    for (const SubscribeOptions& options : questions) ask(poller, audits, options, held);
    finish(poller, audits);
    for (std::size_t i = 0; i < count; ++i) judge(audits[i], questions[i], held);
  }

  /// Only what retention removed may be lost, and a range in sequences loses exactly its part.
  static void judge(const Audit& audit, const SubscribeOptions& options, Held held) {
    const bool by_sequence = options.from.kind == Kind::sequence;
    for (const Gap& gap : audit.losses) {
      const Sequence end = gap.first + gap.count;
      if (gap.cause != Gap::Cause::removed || end > held.first ||
          (audit.start > held.first && options.from.kind != Kind::snapshot) ||
          (by_sequence && gap.first != audit.start) ||
          (by_sequence && options.until->kind == Kind::sequence && end > audit.end)) {
        audit.fail("it was told: " + describe(gap));
      }
    }
    if ((by_sequence || audit.start > held.first) && audit.subscribed_at != audit.start) {
      audit.fail("it was subscribed at " + std::to_string(audit.subscribed_at));
    }
    if (audit.start >= held.first && audit.start < audit.end && audit.ended_at != audit.end) {
      audit.fail("it ended at " + std::to_string(audit.ended_at));
    }
  }

  void spoil_indexes() {
    const auto indexes = files_in(file(""), ".index");
    ASSERT_GE(indexes.size(), 2U);
    for (const auto& path : indexes) {
      const std::string bytes = read_file(path);
      const auto anywhere = [&] {
        const std::size_t at = random.one_in(2) ? random.next() : random.any_scale(12);
        return random.one_in(2) ? at % bytes.size() : bytes.size() - 1 - at % bytes.size();
      };
      if (random.one_in(4)) {
        std::filesystem::remove(path);
      } else if (random.one_in(3)) {
        std::filesystem::resize_file(path, anywhere());
      } else {
        for (auto flips = 1 + random.any_scale(4); flips > 0; --flips) {
          const std::size_t at = anywhere();
          overwrite(path, at, std::string(1, static_cast<char>(bytes[at] ^ 1 << random.below(8))));
        }
      }
    }
  }

  /// It starts with the engine that wrote the journal's end.
  void ask_in_every_state(std::size_t count) {
    const auto ask_when = [&](const char* state) {
      try {
        ask_many(count);
      } catch (const std::exception& error) {
        ADD_FAILURE() << state << ": " << error.what();
      }
    };
    ask_when("with the engine");
    close();
    ask_when("with no engine");
    spoil_indexes();
    ask_when("with spoilt indexes and no engine");
    const IndexCheck repair = check_indexes(name, dir());
    EXPECT_GT(repair.rebuilt, 0U);
    EXPECT_EQ(check_indexes(name, dir()).sound, repair.sound + repair.rebuilt);
    ask_when("with rebuilt indexes");
    spoil_indexes();
    host();
    ask_when("with spoilt indexes and an engine");
  }
};

class Ranges : public RangeTest {
 protected:
  Ranges() : RangeTest({60'000, 500, 600, year_2019}) {}
};

TEST_P(Ranges, equal_a_linear_scan) {
  play_with_restarts();
  ASSERT_GE(segments().size(), 5U);
  ask_in_every_state(60);
}

TEST_P(Ranges, equal_a_linear_scan_after_retention) {
  play_with_restarts({.segment_bytes = segment_bytes_min, .retain = {.count = script.last() / 2}});
  close();
  host({.segment_bytes = segment_bytes_min, .retain = {.count = script.last() / 2}});
  eventually([&] { return segments().at(1).first > script.last() / 2 + 1; });
  ASSERT_LE(segments().front().first, script.last() / 2 + 1);
  ask_in_every_state(40);
}

TEST_P(Ranges, equal_a_linear_scan_when_read_in_pieces_through_a_cursor) {
  play_with_restarts();
  for (const StoredSegment& segment : segments()) landmarks.push_back(segment.first);
  for (int i = 0; i < 20; ++i) {
    SubscribeOptions options = any_question();
    if (i % 5 == 0) options.from = Position::snapshot(), options.until = Position::now();
    options.cursor = std::to_string(i);
    Audit audit(script, options, {1, script.last()});
    const auto on_event = [&](const Event& event) {
      if (event.kind != Event::Kind::subscribed || audit.subscribed_at == 0) audit(event);
    };
    while (audit.ended_at == 0) {
      if (random.one_in(20)) random.one_in(2) ? close() : static_cast<void>(host());
      Subscriber subscriber = subscribe(options);
      for (auto polls = random.any_scale(6); polls > 0 && !subscriber.done(); --polls) {
        if (!subscriber.wait(std::chrono::seconds(30))) audit.fail("it never ended");
        subscriber.poll(audit, on_event);
      }
      subscriber.commit();
    }
    EXPECT_TRUE(audit.losses.empty());
  }
}

INSTANTIATE_TEST_SUITE_P(Seeds, Ranges, ::testing::Range<std::uint64_t>(1, 4),
                         ::testing::PrintToStringParamName());

class ManyKeys : public RangeTest {
 protected:
  ManyKeys() : RangeTest({400'000, 320'000, 100'000, year_2019}) {}
};

TEST_P(ManyKeys, equal_a_linear_scan) {
  play_with_restarts();
  ASSERT_GT(stat().keys, 300'000U);
  ask_in_every_state(8);
}

INSTANTIATE_TEST_SUITE_P(Seeds, ManyKeys, ::testing::Range<std::uint64_t>(1, 2),
                         ::testing::PrintToStringParamName());

/// Its times are still to come, so the wall clock ends no range.
class RangesToCome : public ScriptTest {
 protected:
  RangesToCome() : ScriptTest({60'000, 500, 600, 3 * year_2019}) {}

  /// One that the script comes to, and that is not before the start.
  [[nodiscard]] SubscribeOptions with_an_end(SubscribeOptions options) const {
    if (options.from.kind == Kind::now || options.from.kind == Kind::snapshot ||
        options.until->kind == Kind::now || options.until->at > script.steps.back().time) {
      options.until = Position::sequence(script.last());
    }
    return options;
  }
};

TEST_P(RangesToCome, equal_a_linear_scan) {
  Poller poller;
  std::deque<Audit> audits;
  const auto start = [&] {
    return &host({.segment_bytes = segment_bytes_min,
                  .sync = random.one_in(3) ? Sync::always : Sync::background});
  };
  Stream* stream = start();
  for (Sequence played = 0; played < script.last();) {
    landmarks = {played + 1, played + 1, script.last()};
    if (random.one_in(6)) close(), stream = nullptr;
    for (auto n = random.below(6); n > 0; --n) {
      SubscribeOptions options = any_question();
      if (random.one_in(5))
        options.from = random.one_in(2) ? Position::now() : Position::snapshot();
      ask(poller, audits, with_an_end(options), {1, played});
    }
    for (auto n = random.any_scale(6); n > 0; --n) poll(poller, audits);
    if (stream == nullptr) stream = start();
    played += random.any_scale(14);
    script.play(*stream, played);
    check(stream->flush());
  }
  finish(poller, audits);
  for (const Audit& audit : audits) {
    if (!audit.losses.empty()) audit.fail("it was told: " + describe(audit.losses.front()));
    if (audit.subscribed_at > audit.start) audit.fail("it was subscribed past its start");
    if (audit.ended_at != audit.end) audit.fail("it ended at " + std::to_string(audit.ended_at));
  }
}

TEST_P(RangesToCome, lose_only_what_retention_takes_from_under_them) {
  Poller poller;
  std::deque<Audit> audits;
  const StreamOptions options{.segment_bytes = segment_bytes_min, .retain = {.count = 5000}};
  Stream* stream = &host(options);
  for (int i = 0; i < 40; ++i) {
    SubscribeOptions question = any_question();
    if (question.from.kind == Kind::source) question.from = Position::earliest();
    ask(poller, audits, with_an_end(question), {1, 0});
  }
  for (Sequence played = 0; played < script.last(); played = stream->last_sequence()) {
    if (random.one_in(20)) stream = &host(options);
    script.play(*stream, played + random.any_scale(15));
    check(stream->flush());
    for (auto n = random.any_scale(5); n > 0; --n) poll(poller, audits);
  }
  finish(poller, audits);
  const Sequence oldest = segments().front().first;
  for (const Audit& audit : audits) {
    for (const Gap& gap : audit.losses) {
      if (gap.cause != Gap::Cause::removed || gap.first + gap.count > oldest) {
        audit.fail("it was told: " + describe(gap));
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Seeds, RangesToCome, ::testing::Range<std::uint64_t>(1, 5),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace fanwire::testing
