#include "engine/fixture.hpp"

namespace fanwire::testing {
namespace {

class RunningEngineTest : public EngineTest {
 protected:
  static constexpr StreamOptions open_to_all{.segment_bytes = segment_bytes_min,
                                             .accept_publishers = true};

  void SetUp() override {
    host(open_to_all);
    runner_ = std::thread([this] { engine().run(); });
    eventually([&] {
      bool running = false;
      engine().call([&] { running = std::this_thread::get_id() == runner_.get_id(); });
      return running;
    });
  }
  void TearDown() override {
    engine().stop();
    runner_.join();
  }

 private:
  std::thread runner_;
};

struct Counting final : Input {
  std::size_t poll() override {
    ++polls;
    return 0;
  }
  Wakeup wakeup() override { return {.within = std::chrono::milliseconds(1)}; }
  std::atomic<int> polls{0};
};

TEST_F(RunningEngineTest, a_stream_is_opened_closed_and_deleted_while_another_goes_on) {
  Subscriber old = subscribe_live();
  Publisher to_old(name, {.dir = dir()});
  Stream& added = engine().open("added", open_to_all);
  Subscriber young("added", with_dir());
  EXPECT_EQ(take(young, 2), (Lines{"subscribed 1", "caught_up 1"}));
  check(Publisher("added", {.dir = dir()}).publish("k", "young"));
  EXPECT_EQ(take(young, 1), Lines{"1 k young"});
  EXPECT_TRUE(contains(error_of([&] { delete_stream("added", dir()); }), "already hosts"));

  engine().close(added);
  EXPECT_EQ(take(young, 1), Lines{"engine_lost 2"});
  EXPECT_TRUE(has_stream("added", dir()));
  delete_stream("added", dir());
  delete_stream("added", dir());
  EXPECT_FALSE(has_stream("added", dir()));
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(dir()), {}), 1);
  check(to_old.publish("k", "old"));
  EXPECT_EQ(take(old, 1), Lines{"1 k old"});
}

TEST_F(RunningEngineTest, an_input_is_polled_from_its_adding_until_its_removal) {
  Counting first;
  Counting second;
  engine().add(first);
  engine().add(second);
  eventually([&] { return first.polls > 0; });
  engine().remove(first);
  const int polls = first.polls;
  const int others = second.polls;
  eventually([&] { return second.polls > others + 10; });
  engine().remove(second);
  EXPECT_EQ(first.polls, polls);
}

TEST_F(RunningEngineTest, a_call_may_nest_and_throws_to_its_caller_alone) {
  const auto fail = [&] { engine().call([] { throw Error("no good"); }); };
  EXPECT_EQ(error_of([&] { engine().call(fail); }), "no good");
  std::thread::id caller;
  engine().call([&] { caller = std::this_thread::get_id(); });
  EXPECT_NE(caller, std::this_thread::get_id());
}

}  // namespace
}  // namespace fanwire::testing
