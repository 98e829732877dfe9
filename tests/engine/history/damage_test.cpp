// Whatever is overwritten in flushed segments, readers get only true messages, and gaps for the
// rest.
#include <set>

#include "engine/history/script_fixture.hpp"

namespace fanwire::testing {
namespace {

class Damage : public ScriptTest {
 protected:
  static constexpr std::size_t page_bytes = 4096;

  Damage() : ScriptTest({30'000, 200, 600, year_2019}) {}

  /// Favours the ends of segments, and the records that are not messages.
  void damage(const StoredSegment& segment) {
    const std::vector<StoredRecord> records = segment.records();
    const std::string before = read_file(segment.path);
    for (auto n = 1 + random.any_scale(3); n > 0; --n) {
      auto record = records.begin() + static_cast<std::ptrdiff_t>(random.below(records.size()));
      if (random.one_in(4)) {
        while (record->kind == StoredRecord::message) ++record;
      }
      if (random.one_in(8)) record = random.one_in(2) ? records.begin() : records.end() - 1;
      std::size_t at =
          record->begin + random.below(random.one_in(2) ? 24 : record->end - record->begin);
      std::size_t size = 1 + random.any_scale(6);
      if (random.one_in(3)) {
        at -= at % page_bytes;
        size = page_bytes * (1 + random.any_scale(4));
      }
      size = std::min(size, before.size() - at);
      overwrite(segment.path, at,
                random.one_in(3) ? std::string(size, '\0') : noise(random.next(), size));
    }

    if (random.one_in(15))
      std::filesystem::resize_file(segment.path, random.below(records.back().end));

    std::string after = read_file(segment.path);
    after.resize(before.size(), '?');
    const auto changed = [&](std::size_t begin, std::size_t end) {
      return before.compare(begin, end - begin, after, begin, end - begin) != 0;
    };
    const bool headless = changed(0, StoredSegment::header_bytes);
    for (const StoredRecord& record : records) {
      if (changed(record.begin, record.end) && random.one_in(4))
        landmarks.push_back(record.sequence);
      if (record.kind == StoredRecord::message && (headless || changed(record.begin, record.end))) {
        ruined.insert(record.sequence);
      }
    }
  }

  void ask_many(const char* state) {
    Poller poller;
    std::deque<Audit> audits;
    try {
      for (int i = 0; i < 20; ++i) {
        SubscribeOptions options = any_question();
        if (i == 0) options = with_dir();
        if (i < 3) options.until = Position::now();
        if (i < 3) options.from = i < 2 ? Position::sequence(1) : Position::snapshot();
        ask(poller, audits, options, {1, script.last()});
        audits.back().start_may_be_damaged = options.from.kind != Position::Kind::sequence;
      }
      finish(poller, audits);
      for (const Audit& audit : audits) judge(audit);
    } catch (const std::exception& error) {
      ADD_FAILURE() << state << ": " << error.what();
    }
  }

  /// A gap may not take a wanted message that is sound.
  void judge(const Audit& audit) const {
    for (const Gap& gap : audit.losses) {
      const bool end_mark_lost = gap.cause == Gap::Cause::torn && gap.count == 0;
      if (gap.cause != Gap::Cause::damaged && !end_mark_lost)
        audit.fail("it was told: " + describe(gap));
      for (Sequence lost = std::max(gap.first, audit.start);
           lost < std::min(gap.first + gap.count, audit.end); ++lost) {
        if (audit.wants(script.message(lost)) && !ruined.contains(lost)) {
          audit.fail(std::to_string(lost) + " is sound, but: " + describe(gap));
        }
      }
    }
  }

  std::set<Sequence> ruined;
};

TEST_P(Damage, gives_true_messages_and_gaps_for_the_rest) {
  play_with_restarts();
  close();
  for (const StoredSegment& segment : segments()) damage(segment);
  ASSERT_FALSE(ruined.empty());

  ask_many("with the indexes from before, and no engine");
  EXPECT_EQ(host().last_sequence(), script.last());
  ask_many("with the indexes from before, and an engine");
  close();
  for (const auto& index : files_in(file(""), ".index")) std::filesystem::remove(index);
  ask_many("with no indexes");
  EXPECT_GT(check_indexes(name, dir()).rebuilt, 0U);
  ask_many("with new indexes, and no engine");
  EXPECT_EQ(host().last_sequence(), script.last());
  ask_many("with new indexes, and an engine");
}

INSTANTIATE_TEST_SUITE_P(Seeds, Damage, ::testing::Range<std::uint64_t>(1, 11),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace fanwire::testing
