#include <gmock/gmock.h>

#include <numeric>

#include "host_fixture.hpp"

namespace fanwire::port::testing {
namespace {

using namespace std::chrono_literals;

constexpr std::uint32_t line_a = 0xE9FC0001;
constexpr std::uint32_t line_b = 0xE9FC0002;
constexpr std::uint32_t first = distant_ip;
constexpr std::uint32_t second = distant_ip + 1;

std::string ours(std::uint32_t to, const std::string& message) {
  return igmp_frame({.from = text(own_mac)}, own_ip.address, to, message);
}

std::string report(const std::vector<GroupRecord>& records) {
  return ours(0xE0000016, v3_report(records));
}

std::string v2_report(std::uint32_t about) { return ours(about, v2_message(0x16, about)); }
std::string v2_leave(std::uint32_t about) { return ours(0xE0000002, v2_message(0x17, about)); }

// NOLINTNEXTLINE(readability-identifier-naming): it names the suite.
struct igmp : HostFixture {
  void join(std::uint32_t about, std::uint32_t source = 0) {
    host->igmp().join(about, source, now);
  }
  void leave(std::uint32_t about, std::uint32_t source = 0) {
    host->igmp().leave(about, source, now);
  }
  FrameKind ask(const std::string& query, std::uint32_t to = all_hosts) {
    return hear(igmp_frame({}, peer_ip, to, query));
  }
  /// Line A from anyone, and line B from two sources.
  void join_both() {
    join(line_a);
    join(line_b, first);
    join(line_b, second);
    after(10s);
  }
};

TEST_F(igmp, a_join_and_a_leave_are_each_sent_at_once_and_once_more_within_a_second) {
  for (const RecordType change : {to_ex, to_in}) {
    change == to_ex ? join(line_a) : leave(line_a);
    EXPECT_EQ(wire.take(), Frames{report({{change, line_a}})});
    EXPECT_EQ(after(1s), Frames{report({{change, line_a}})});
    EXPECT_EQ(after(1h), Frames{});
  }
}

TEST_F(igmp, a_group_is_left_only_by_its_last_user) {
  join(line_a);
  join(line_a);
  EXPECT_EQ(after(10s).size(), 2U);
  leave(line_a);
  EXPECT_EQ(after(10s), Frames{});
  leave(line_a);
  EXPECT_EQ(after(10s), Frames(2, report({{to_in, line_a}})));
}

TEST_F(igmp, changes_of_sources_merge_and_each_is_told_twice) {
  join(line_b, first);
  join(line_b, second);
  leave(line_b, first);
  EXPECT_EQ(after(10s),
            (Frames{report({{allow, line_b, {first}}}), report({{allow, line_b, {first, second}}}),
                    report({{allow, line_b, {second}}, {block, line_b, {first}}}),
                    report({{block, line_b, {first}}})}));
}

TEST_F(igmp, a_user_of_every_source_hides_the_listed_ones_until_it_leaves) {
  join(line_b);
  after(10s);
  join(line_b, first);
  EXPECT_EQ(after(10s), Frames{});
  leave(line_b);
  EXPECT_EQ(after(10s), Frames(2, report({{to_in, line_b, {first}}})));
}

TEST_F(igmp, a_general_query_gets_one_report_in_time_whatever_the_seed) {
  for (std::uint32_t seed = 1; seed <= 200; ++seed) {
    make({.ip = own_ip}, seed * 7919);
    join_both();
    ask(v3_query(0, 10));
    ASSERT_EQ(after(1s), Frames{report({{is_ex, line_a}, {is_in, line_b, {first, second}}})});
    ASSERT_EQ(after(1h), Frames{});
  }
}

TEST_F(igmp, answers_are_spread_over_a_time_that_may_be_in_floating_point) {
  join_both();
  Instant longest = 0s;
  for (int round = 0; round < 100; ++round) {
    ask(v3_query(0, 0x9A));  // (0x10 | 0xA) << (1 + 3) tenths.
    longest = std::max(longest, host->next_deadline() - now);
    ASSERT_EQ(after(41'600ms).size(), 1U);
  }
  EXPECT_GT(longest, 0x9A * 100ms);
}

TEST_F(igmp, a_query_for_a_group_or_for_sources_gets_just_that) {
  join_both();
  const auto answer = [&](std::uint32_t about, const Addresses& sources) {
    ask(v3_query(about, 10, sources), about);
    return after(1s);
  };
  EXPECT_EQ(answer(line_a, {}), Frames{report({{is_ex, line_a}})});
  EXPECT_EQ(answer(line_a, {second}), Frames{report({{is_in, line_a, {second}}})});
  EXPECT_EQ(answer(line_b, {}), Frames{report({{is_in, line_b, {first, second}}})});
  EXPECT_EQ(answer(line_b, {peer_ip, second}), Frames{report({{is_in, line_b, {second}}})});
  EXPECT_EQ(answer(line_b, {peer_ip}), Frames{});
  EXPECT_EQ(answer(line_b + 1, {}), Frames{});
  Addresses many(300);
  std::iota(many.begin(), many.end(), first);
  EXPECT_EQ(answer(line_a, many), Frames{report({{is_ex, line_a}})});
}

TEST_F(igmp, queries_that_overlap_get_one_answer) {
  join_both();
  ask(v3_query(line_a, 100, {first}), line_a);
  ask(v3_query(line_a, 1, {second, first}), line_a);
  EXPECT_EQ(after(100ms), Frames{report({{is_in, line_a, {first, second}}})});
  ask(v3_query(line_a, 100), line_a);
  ask(v3_query(line_a, 100, {first}), line_a);
  EXPECT_EQ(after(1h), Frames{report({{is_ex, line_a}})});
  ask(v3_query(0, 0));
  ask(v3_query(line_a, 100), line_a);
  EXPECT_EQ(after(1h).size(), 1U);
}

TEST_F(igmp, the_queriers_robustness_is_adopted) {
  ask(v3_query(0, 10, {}, 5));
  after(1s);
  join(line_a);
  EXPECT_EQ(after(10s).size(), 5U);
}

TEST_F(igmp, a_version_2_querier_is_spoken_to_in_version_2_until_it_has_gone) {
  join_both();
  ask(v2_message(0x11, 0, 10));
  EXPECT_THAT(after(1s), ::testing::UnorderedElementsAre(v2_report(line_a), v2_report(line_b)));
  ask(v2_message(0x11, line_b, 10), line_b);
  EXPECT_EQ(after(1s), Frames{v2_report(line_b)});
  leave(line_b, first);
  EXPECT_EQ(after(1s), Frames{});
  leave(line_b, second);
  EXPECT_EQ(after(256s), Frames{v2_leave(line_b)});
  ask(v3_query(0, 10));
  EXPECT_EQ(after(2s), Frames{v2_report(line_a)});  // That makes 260 s.
  ask(v3_query(0, 10));
  EXPECT_EQ(after(1s), Frames{report({{is_ex, line_a}})});
}

TEST_F(igmp, falling_back_cancels_what_was_owed_in_version_3) {
  join(line_a);
  ask(v3_query(0, 100));
  wire.take();
  ask(v2_message(0x11, 0, 100));
  EXPECT_EQ(after(1h), Frames{v2_report(line_a)});
}

TEST_F(igmp, in_version_2_a_more_urgent_query_brings_the_answer_forward) {
  make({.ip = own_ip, .igmp_v2 = true});
  join(line_a);
  EXPECT_EQ(after(1h), Frames(2, v2_report(line_a)));
  ask(v2_message(0x11, 0, 255));
  ask(v2_message(0x11, line_a, 1), line_a);
  EXPECT_EQ(after(100ms), Frames{v2_report(line_a)});
  EXPECT_EQ(after(1h), Frames{});
}

TEST_F(igmp, a_version_1_querier_gets_its_own_reports_and_no_leave) {
  join(line_a);
  after(10s);
  ask(v2_message(0x11, 0, 0));
  EXPECT_EQ(after(10s), Frames{ours(line_a, v2_message(0x12, line_a))});
  leave(line_a);
  EXPECT_EQ(after(10s), Frames{});
}

TEST_F(igmp, everything_is_joined_again_when_the_link_comes_up) {
  join_both();
  host->igmp().on_link_up(now);
  const Frames joins{report({{to_ex, line_a}}), report({{allow, line_b, {first, second}}})};
  EXPECT_EQ(wire.take(), joins);
  EXPECT_THAT(after(1h), ::testing::UnorderedElementsAreArray(joins));
}

TEST_F(igmp, a_host_that_is_going_repeats_its_leave_at_once) {
  join_both();
  leave(line_a);
  host->igmp().finish(now);
  EXPECT_EQ(wire.take(), Frames(2, report({{to_in, line_a}})));
}

TEST_F(igmp, the_most_memberships_fit_one_report_however_they_come_and_go) {
  for (std::uint32_t source = 0; source < 1000; ++source) {
    join(line_b, first + source);
    leave(line_b, first + source);
  }
  std::vector<GroupRecord> records;
  for (std::uint32_t index = 1; index <= Igmp::memberships_max; ++index) {
    join(line_b + index, first);
    records.push_back({is_in, line_b + index, {first}});
  }
  after(10s);
  ask(v3_query(0, 10));
  EXPECT_EQ(after(1s), Frames{report(records)});
}

TEST_F(igmp, without_an_address_it_reports_from_none_and_never_for_all_hosts) {
  make({.vlan = 7});
  join(all_hosts);
  join(line_a);
  EXPECT_EQ(wire.take(), Frames{igmp_frame({.from = text(own_mac), .vlan = 7}, 0, 0xE0000016,
                                           v3_report({{to_ex, line_a}}))});
}

TEST_F(igmp, a_bad_query_is_named_and_gets_no_answer) {
  join_both();
  for (const std::size_t at : {22U, 39U}) {
    std::string frame = igmp_frame({}, peer_ip, all_hosts, v3_query(0, 10));
    ++frame[at];
    EXPECT_EQ(hear(frame), FrameKind::bad_checksum);
  }
  EXPECT_EQ(ask(v3_query(0, 10).substr(0, 10)), FrameKind::malformed);
  EXPECT_EQ(ask(v3_query(0, 10).substr(0, 7)), FrameKind::malformed);
  EXPECT_EQ(ask(v3_query(line_a, 10, {first}).substr(0, 15)), FrameKind::cut_short);
  EXPECT_EQ(ask(v3_query(0, 10, {first})), FrameKind::malformed);
  EXPECT_EQ(ask(v3_query(peer_ip, 10)), FrameKind::malformed);
  EXPECT_EQ(ask(v3_query(0, 10), line_a), FrameKind::other);
  EXPECT_EQ(ask(v2_message(0x16, line_a), line_a), FrameKind::other);
  EXPECT_EQ(after(1h), Frames{});
}

}  // namespace
}  // namespace fanwire::port::testing
