#include <sys/syscall.h>

#include <fstream>
#include <thread>

#include "engine/fixture.hpp"

namespace fanwire::testing {
namespace {

using ManyStreams = EngineTest;

TEST_F(ManyStreams, a_futex_poller_is_woken_by_any_of_127_and_refuses_one_more) {
  constexpr std::size_t limit = 127;
  host();
  Poller poller(Wait::futex);
  const std::array streams{&engine().open("first", small), &engine().open("last", small)};
  std::vector<Subscription> subscriptions;
  subscriptions.push_back(poller.subscribe("first", with_dir()));
  // To a poller, each path to a stream is another stream, and these cost no journal.
  while (subscriptions.size() < limit - 1) {
    SubscribeOptions options;
    options.dir = dir() / std::to_string(subscriptions.size());
    create_directory_symlink(dir(), options.dir);
    subscriptions.push_back(poller.subscribe(name, options));
  }
  subscriptions.push_back(poller.subscribe("last", with_dir()));
  const auto one_more = [&] { poller.subscribe(name, with_dir()); };
  EXPECT_TRUE(contains(error_of(one_more), "at most 127 streams; use Wait::descriptor"));
  take(poller, 2 * limit);

  // A wait that the kernel refused would return at once, and the poller would spin.
  const std::string syscall_file = "/proc/self/task/" + std::to_string(gettid()) + "/syscall";
  for (Stream* stream : streams) {
    const std::jthread publisher([&] {
      eventually([&] {
        long number = 0;
        std::ifstream(syscall_file) >> number;
        return number == SYS_futex_waitv;
      });
      check(stream->publish("K", stream->name()));
    });
    EXPECT_EQ(take(poller, 1), Lines{"1 K " + std::string(stream->name())});
  }

  subscriptions.front().close();
  eventually([&] {
    poller.wait(std::chrono::seconds(0));
    return error_of(one_more) == "no error";
  });
}

}  // namespace
}  // namespace fanwire::testing
