// Taking subscribers into the fan-out, with no ring or client, so that any number costs little.
#include "engine/fixture.hpp"
#include "fanout/fanout.hpp"

namespace fanwire::fanout {
namespace {

class Admission : public ::testing::Test {
 protected:
  Admission() { lease.outlet = &outlet; }

  /// For that many keys, which the stream has.
  Filter filter_of(unsigned keys) {
    std::string encoded;
    for (unsigned key = 0; key < keys; ++key) {
      dictionary.add(std::to_string(key));
      Filter::encode_key(encoded, std::to_string(key));
    }
    return {encoded, dictionary};
  }

  journal::KeyDictionary dictionary;
  journal::Segment segment{1, base::create_shared_memory("segment", segment_bytes_min),
                           base::Access::read};
  journal::Progress journal;
  journal::LoneMark progress;
  base::Placement placement;
  ring::Outlet outlet{base::Mapping::anonymous(sizeof(ring::PollerPage)), false, {}};
  Lease lease;
};

TEST_F(Admission, the_last_slot_is_given_and_one_more_is_refused_until_somebody_leaves) {
  const Filter filter = filter_of(1);
  Fanout fanout(dictionary, segment, journal, {&progress, 1}, {0, false}, placement);
  Identity last = Identity::none;
  for (std::uint32_t who = 0; who < subscribers_max; ++who)
    last = fanout.connect(who, lease, filter);
  fanout.shard_of(outlet).with_dispatcher([&](Dispatcher& dispatcher) {
    EXPECT_EQ(dispatcher.keys().lists()[1].size(), 65'536U);
    EXPECT_TRUE(dispatcher.slots().holds(last));
  });
  const auto one_more = [&] { static_cast<void>(fanout.connect(0, lease, filter)); };
  EXPECT_EQ(testing::error_of(one_more), "the stream has reached its limit of 65536 subscribers");
  fanout.disconnect(last, lease, false);
  EXPECT_EQ(testing::error_of(one_more), "no error");
}

TEST_F(Admission, tables_that_are_full_together_grow_in_several_commands) {
  constexpr unsigned keys = 100;
  constexpr unsigned capacity = 1024;
  const Filter filter = filter_of(keys);
  Returns returns;
  Provisioner provisioner;
  Identities identities;
  std::vector<std::uint32_t> grown;  // How many tables, after each command.
  const KeyTable* tables = nullptr;
  Shard shard({dictionary, segment, journal, placement, returns, provisioner}, progress, [&] {
    shard.step();
    const std::span lists(tables->lists() + 1, keys);
    const auto has_grown = [&](const IdentityList& list) { return list.capacity() > capacity; };
    grown.push_back(static_cast<std::uint32_t>(std::ranges::count_if(lists, has_grown)));
  });
  shard.with_dispatcher([&](Dispatcher& dispatcher) { tables = &dispatcher.keys(); });
  for (unsigned who = 0; who <= capacity; ++who)
    shard.connect(*identities.issue(who), lease, filter);
  EXPECT_EQ(grown.back(), keys);
  for (std::size_t command = 1; command < grown.size(); ++command) {
    ASSERT_LE((grown[command] - grown[command - 1]) * capacity, 8192U);
  }
}

}  // namespace
}  // namespace fanwire::fanout
