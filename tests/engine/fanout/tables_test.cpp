#include <gtest/gtest.h>

#include <random>
#include <set>
#include <thread>

#include "fanout/baton.hpp"
#include "fanout/filter.hpp"
#include "fanout/key_table.hpp"

namespace fanwire::fanout {
namespace {

class Tables : public ::testing::Test {
 protected:
  Identity connect(std::uint64_t who = 7) {
    const auto identity = identities.issue(who);
    if (identity) slots.connect(*identity);
    return identity.value_or(Identity::none);
  }
  void disconnect(Identity identity) {
    slots.disconnect(identity);
    identities.retire(identity);
  }
  std::vector<Identity> table(KeyId key) {
    keys.admit_new_keys();
    const IdentityList& list = keys.lists()[static_cast<std::uint32_t>(key)];
    return {list.begin(), list.end()};
  }
  void sweep() {
    while (keys.sweep_some()) {
    }
  }
  /// Adds `live` identities and then one that goes stale.
  void add_with_one_stale(IdentityList& list, std::uint32_t live, const SweepPolicy& policy) {
    for (std::uint32_t i = 0; i < live; ++i) list.add(connect(), slots, policy, arena);
    const Identity gone = connect();
    list.add(gone, slots, policy, arena);
    disconnect(gone);
  }
  /// Until `memory_is_short` is cleared, no table can be given any.
  void use_up_memory() {
    memory_is_short = true;
    const auto take_a_chunk = [&] {
      for (std::size_t taken = 0; taken <= Arena::chunk_bytes; taken += Arena::block_bytes_min) {
        static_cast<void>(arena.allocate(Arena::block_bytes_min));
      }
    };
    EXPECT_THROW(take_a_chunk(), Error);
  }

  journal::KeyDictionary dictionary;
  Identities identities;
  SlotTable slots;
  bool memory_is_short = false;
  Arena arena{[this] {
    if (memory_is_short) throw Error("no memory");
  }};
  KeyTable keys{dictionary, slots, arena};
};

TEST_F(Tables, an_identity_is_its_slot_and_a_nonzero_hash) {
  const Identity first = connect(0);
  const Identity second = connect();
  EXPECT_EQ(slot_of(first), 0U);
  EXPECT_EQ(slot_of(second), 1U);
  EXPECT_NE(static_cast<std::uint32_t>(first), 0U);
}

TEST_F(Tables, an_identity_returns_only_after_a_whole_sweep) {
  std::set<Identity> issued;
  const auto cycle = [&] {
    const Identity identity = connect();
    disconnect(identity);
    return issued.insert(identity).second;
  };
  identities.sweep_began();  // One that began too early does not count.
  for (int i = 0; i < 70'000; ++i) ASSERT_TRUE(cycle());
  identities.sweep_ended();
  ASSERT_TRUE(cycle());
  identities.sweep_began();
  identities.sweep_ended();
  EXPECT_FALSE(cycle());
}

TEST_F(Tables, slots_run_out_at_the_limit) {
  for (std::uint32_t i = 0; i < subscribers_max; ++i) ASSERT_NE(connect(), Identity::none);
  EXPECT_EQ(connect(), Identity::none);
}

TEST_F(Tables, disconnect_touches_no_key_table_and_the_sweep_clears_it) {
  const KeyId key = dictionary.add("AAPL");
  const Identity identity = connect();
  keys.add_key(identity, static_cast<std::uint32_t>(key));
  keys.add_unseen_key(identity, "never");
  EXPECT_EQ(keys.add_prefix(identity, "Z"), 2U);
  slots.disconnect(identity);
  EXPECT_EQ(table(key), std::vector{identity});
  sweep();
  EXPECT_TRUE(table(key).empty());
  EXPECT_EQ(keys.lists()[1].capacity(), IdentityList::within_max);
  EXPECT_EQ(keys.stale_dropped(), 3U);
}

TEST_F(Tables, utilisation_triggers_a_sweep) {
  const SweepPolicy policy{.utilisation_percent = 50};
  IdentityList below;
  add_with_one_stale(below, IdentityList::block + 1, policy);
  ASSERT_EQ(below.capacity(), 2 * IdentityList::block);
  EXPECT_EQ(below.add(connect(), slots, policy, arena), 0U);
  IdentityList reached;
  add_with_one_stale(reached, IdentityList::block / 2 - 1, policy);
  EXPECT_EQ(reached.add(connect(), slots, policy, arena), 1U);
}

TEST_F(Tables, entry_count_triggers_a_sweep) {
  const SweepPolicy policy{.entry_count = 5};
  IdentityList list;
  add_with_one_stale(list, 3, policy);
  EXPECT_EQ(list.add(connect(), slots, policy, arena), 0U);
  EXPECT_EQ(list.add(connect(), slots, policy, arena), 1U);
}

TEST_F(Tables, churn_never_grows_a_table) {
  IdentityList list;
  for (int i = 0; i < 10'000; ++i) add_with_one_stale(list, 0, {});
  EXPECT_EQ(list.capacity(), IdentityList::within_max);
}

TEST_F(Tables, waiting_keys_and_prefixes_resolve_when_a_key_appears) {
  const Identity exact = connect();
  const Identity prefix = connect();
  keys.add_unseen_key(exact, "AAPL");
  EXPECT_EQ(keys.add_prefix(prefix, "AA"), 1U);
  EXPECT_EQ(table(dictionary.add("AAPL")), (std::vector{exact, prefix}));
  EXPECT_EQ(table(dictionary.add("AA")), std::vector{prefix});
  EXPECT_TRUE(table(dictionary.add("A")).empty());
}

TEST_F(Tables, those_who_named_a_key_are_kept_if_its_table_finds_no_memory_at_first) {
  std::vector<Identity> wanting{connect()};
  keys.add_unseen_key(wanting.back(), "AAPL");
  while (wanting.size() < 100) {
    EXPECT_EQ(keys.add_prefix(wanting.emplace_back(connect()), "AA"), 1U);
  }
  const KeyId key = dictionary.add("AAPL");
  use_up_memory();
  EXPECT_THROW(keys.admit_new_keys(), Error);
  memory_is_short = false;
  EXPECT_EQ(table(key), wanting);
}

TEST_F(Tables, a_table_that_outgrows_the_memory_left_gives_back_what_it_had) {
  for (int i = 0; i < 100; ++i) EXPECT_EQ(keys.add_prefix(connect(), "AA"), 1U);
  dictionary.add("AAPL");
  void* const last = arena.allocate(Arena::block_bytes_min);
  use_up_memory();
  arena.deallocate(last, Arena::block_bytes_min);
  EXPECT_THROW(keys.admit_new_keys(), Error);
  EXPECT_EQ(arena.allocate(Arena::block_bytes_min), last);
}

TEST_F(Tables, a_sweep_with_no_memory_for_a_smaller_table_keeps_the_large_one) {
  const KeyId key = dictionary.add("AAPL");
  std::vector<Identity> wanting;
  while (wanting.size() < 100) {
    keys.add_key(wanting.emplace_back(connect()), static_cast<std::uint32_t>(key));
  }
  for (; wanting.size() > 10; wanting.pop_back()) disconnect(wanting.back());
  use_up_memory();
  sweep();
  EXPECT_EQ(table(key), wanting);
}

TEST_F(Tables, a_filter_wants_each_key_by_one_route) {
  for (const char* key : {"AA", "AAPL", "MSFT", "IBM"}) dictionary.add(key);
  std::string encoded;
  for (const char* key : {"AAPL", "MSFT", "MSFT", "NEW", ""}) Filter::encode_key(encoded, key);
  for (const char* prefix : {"AAP", "AA"}) Filter::encode_prefix(encoded, prefix);
  Filter filter(encoded, dictionary);
  for (const char* key : {"NEW", "NEWS", "AAL"}) dictionary.add(key);
  filter.resolve(dictionary);
  std::multiset<std::string_view> wanted;
  for (const std::uint32_t id : filter.ids()) wanted.insert(dictionary.name(id));
  EXPECT_EQ(wanted, (std::multiset<std::string_view>{"", "AA", "AAL", "AAPL", "MSFT", "NEW"}));
  EXPECT_THROW(Filter("k\x05x", dictionary), Error);
}

TEST_F(Tables, every_key_is_found_while_another_thread_fills_larger_tables) {
  constexpr std::uint32_t count = 200'000;
  std::atomic<bool> done{false};
  const std::jthread ahead([&] {
    for (; !done; std::this_thread::yield()) {
      dictionary.prepare_names();
      dictionary.prepare_table();
    }
  });
  std::uint32_t found = 0;
  for (std::uint32_t id = 1; id <= count; ++id) {
    dictionary.add(std::to_string(id));
    if (dictionary.find(std::to_string(id / 2 + 1)) == KeyId{id / 2 + 1}) ++found;
  }
  done = true;
  for (std::uint32_t id = 1; id <= count; ++id) {
    if (dictionary.find(std::to_string(id)) == KeyId{id}) ++found;
  }
  EXPECT_EQ(found, 2 * count);
}

TEST_F(Tables, the_arena_hands_out_no_byte_twice_and_gives_whole_chunks_back) {
  std::minstd_rand random(1);
  std::vector<std::pmr::string> blocks;
  const auto free_one = [&] {
    std::swap(blocks[random() % blocks.size()], blocks.back());
    EXPECT_EQ(blocks.back().find_first_not_of(blocks.back().front()), std::string::npos);
    blocks.pop_back();
  };
  for (int i = 0; i < 5000; ++i) {
    const std::size_t size = 16 + random() % (std::size_t{8} << random() % 14);
    blocks.emplace_back(size, static_cast<char>(i), &arena);
    if (random() % 3 == 0) free_one();
  }
  EXPECT_GT(arena.chunk_count(), 10U);
  while (!blocks.empty()) free_one();
  arena.tend();
  EXPECT_EQ(arena.chunk_count(), 2U);  // One that is free, and the spare.
}

TEST(Baton, a_command_that_throws_gives_the_baton_back) {
  Baton baton([] {}, [] { return false; });
  EXPECT_THROW(baton.run([] { throw Error("no"); }), Error);
  bool worked = false;
  baton.carry([&] { worked = true; });
  EXPECT_TRUE(worked);
}

TEST(Baton, commands_and_bursts_never_overlap_and_no_burst_is_left_behind) {
  constexpr std::uint64_t commands = 2000;
  std::atomic<std::uint64_t> journalled{0};
  std::atomic<std::uint64_t> delivered{0};
  std::uint64_t guarded = 0;  // Plain, so that ThreadSanitizer checks the exclusion.
  std::uint64_t catch_ups = 0;
  const auto catch_up = [&] {
    ++guarded;
    ++catch_ups;
    delivered = journalled.load();
  };
  Baton baton(catch_up, [&] { return delivered != journalled; });
  std::atomic<bool> stop{false};
  std::thread sequencer([&] {
    while (!stop) {
      if (++journalled % 512 == 0) std::this_thread::sleep_for(std::chrono::microseconds(100));
      baton.carry(catch_up);
    }
  });
  for (std::uint64_t i = 0; i < commands; ++i) {
    baton.run([&] {
      ++guarded;
      if (i + 1 == commands) stop = true;
    });
  }
  sequencer.join();
  EXPECT_EQ(guarded, catch_ups + commands);
  EXPECT_EQ(delivered, journalled);
}

}  // namespace
}  // namespace fanwire::fanout
