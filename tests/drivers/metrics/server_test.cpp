#include "metrics/server.hpp"

#include <gmock/gmock.h>
#include <netinet/in.h>
#include <sched.h>

#include <csignal>

#include "fanwire/engine.hpp"
#include "scrape.hpp"
#include "scratch_dir.hpp"

namespace fanwire::metrics {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::ThrowsMessage;

constexpr port::Endpoint any_port{INADDR_LOOPBACK, 0};

TEST(MetricsServer, follows_streams_that_come_and_go) {
  const ScratchDir dir;
  Engine engine({.dir = dir.path()});
  std::atomic<bool> lists_second = false;
  const Server server({.listen = any_port, .dir = dir.path(), .streams = [&] {
                         std::vector<std::string> names{"first"};
                         if (lists_second) names.emplace_back("second");
                         return names;
                       }});
  const auto scraped = [&] { return scrape(server.address().port); };
  check(engine.open("first", {.segment_bytes = segment_bytes_min}).publish("K", "one"));
  EXPECT_THAT(scraped(), AllOf(HasSubstr("fanwire_messages_total{stream=\"first\"} 1\n"),
                               Not(HasSubstr("\"second\""))));

  lists_second = true;
  EXPECT_THAT(scraped(), HasSubstr("fanwire_stream_up{stream=\"second\"} 0\n"));
  Stream& second = engine.open("second", {.segment_bytes = segment_bytes_min});
  EXPECT_THAT(scraped(), HasSubstr("fanwire_stream_up{stream=\"second\"} 1\n"));
  engine.close(second);
  EXPECT_THAT(scraped(), AllOf(HasSubstr("fanwire_stream_up{stream=\"second\"} 0\n"),
                               HasSubstr("fanwire_stream_up{stream=\"first\"} 1\n")));
}

TEST(MetricsServer, scrapes_run_where_they_are_placed_and_take_no_signal) {
  const int cpu = sched_getcpu();
  const auto look_around = [cpu] {
    cpu_set_t cpus;
    sched_getaffinity(0, sizeof cpus, &cpus);
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
    return Counters{{"placed", CPU_COUNT(&cpus) == 1 && CPU_ISSET(cpu, &cpus)},
                    {"deaf", sigismember(&blocked, SIGTERM)}};
  };
  const Counters before = look_around();
  const Server server({.listen = any_port, .node_counters = look_around, .place_threads = [cpu] {
                         pin_thread(static_cast<unsigned>(cpu));
                       }});
  EXPECT_THAT(scrape(server.address().port),
              AllOf(HasSubstr("{name=\"placed\"} 1\n"), HasSubstr("{name=\"deaf\"} 1\n")));
  EXPECT_EQ(look_around(), before);
}

TEST(MetricsServer, a_port_that_is_taken_is_named_with_the_cause) {
  const Server first({.listen = any_port});
  EXPECT_THAT([&] { Server({.listen = first.address()}); },
              ThrowsMessage<Error>(AllOf(HasSubstr(port::to_string(first.address())),
                                         HasSubstr("Address already in use"))));
}

}  // namespace
}  // namespace fanwire::metrics
