// A publisher whose engine is on a small disk that really fills.
#include <sched.h>
#include <sys/mount.h>

#include <fstream>
#include <future>

#include "engine/fixture.hpp"

namespace fanwire::testing {
namespace {

class FullDisk : public EngineTest, public ::testing::WithParamInterface<Sync> {
 protected:
  /// Runs `body` on a thread for which, as for those that it starts, the folder is a small tmpfs.
  void on_small_disk(const std::function<void()>& body) {
    std::async(std::launch::async, [&] {
      if (unshare(CLONE_NEWNS) != 0 ||
          mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0 ||
          mount("tmpfs", dir().c_str(), "tmpfs", 0, "size=48m,mode=700") != 0) {
        GTEST_SKIP() << "needs root, for a mount namespace";
      }
      body();
      close();
    }).get();
  }
};

INSTANTIATE_TEST_SUITE_P(Syncs, FullDisk, ::testing::Values(Sync::background, Sync::always));

TEST_P(FullDisk, a_refused_publishers_count_stands_until_its_next_call_which_goes_on_from_there) {
  on_small_disk([&] {
    std::ofstream(dir() / "ballast") << std::string(32 << 20, '.');
    host({.segment_bytes = segment_bytes_min, .sync = GetParam(), .accept_publishers = true});
    const std::jthread sequencer([&](const std::stop_token& stop) {
      const std::stop_callback on_stop(stop, [&] { engine().stop(); });
      engine().run();
    });
    Publisher refused(name, {.dir = dir()});
    const std::string payload(100'000, '.');
    Status status = Status::ok;
    while (status == Status::ok && refused.published() < 1000)
      status = refused.publish("A", payload);
    ASSERT_EQ(status, Status::disk_full);
    ASSERT_EQ(refused.flush(), Status::disk_full);  // Each call has a try of its own.
    const std::uint64_t told = refused.journalled();
    ASSERT_LT(told, refused.published());

    eventually([&] { return !stat().stalled.empty(); });
    std::filesystem::remove(dir() / "ballast");
    eventually([&] { return stat().stalled.empty(); });
    Publisher other(name, {.dir = dir()});
    check(other.publish("B", payload));
    check(other.flush());
    EXPECT_EQ(refused.journalled(), told);
    EXPECT_EQ(read_range(name, dir()).last_seq, told + 1);

    EXPECT_EQ(refused.flush(), Status::ok);
    EXPECT_EQ(read_range(name, dir()).last_seq, refused.published() + 1);
  });
}

}  // namespace
}  // namespace fanwire::testing
