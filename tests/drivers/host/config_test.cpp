#include "host/config.hpp"

#include <gtest/gtest.h>

#include "drivers/port/test_bytes.hpp"

namespace fanwire::host {
namespace {

using port::testing::contains;
using port::testing::error_of;
using port::testing::group;

std::string refusal(FeedConfig feed, std::vector<std::string> streams = {"s"}) {
  return error_of([&] { check({.streams = streams, .feed = feed}); });
}

TEST(host_config, a_source_is_an_address_or_a_file) {
  FeedConfig feed;
  add_source(feed, "udp://233.54.12.111:26477");
  add_source(feed, "udp.pcap");
  EXPECT_EQ(feed.address, group);
  EXPECT_EQ(feed.files, std::vector<std::filesystem::path>{"udp.pcap"});
  for (const char* bad : {"udp://233.54.12.112:26477", "soup://127.0.0.1:1", ""}) {
    EXPECT_THROW(add_source(feed, bad), Error) << bad;
  }
}

TEST(host_config, settings_that_agree_pass) {
  const port::InterfaceAddress ip{0x0A000002, 24};
  EXPECT_EQ(refusal({}), "");
  EXPECT_EQ(refusal({.nic = "net_null0"}), "");
  EXPECT_EQ(refusal({.address = group, .nic = "net_null0", .ip = ip}), "");
  EXPECT_EQ(refusal({.address = port::Endpoint{ip.address, 1}, .ip = ip}), "");
  EXPECT_EQ(refusal({.files = {"a", "b"}, .speed = 2, .filter = "udp", .date = "2020-01-02"}), "");
}

TEST(host_config, settings_that_contradict_or_do_nothing_are_refused) {
  const port::InterfaceAddress ip{0x0A000002, 24};
  EXPECT_PRED2(contains, refusal({}, {}), "no stream");
  EXPECT_PRED2(contains, refusal({}, {"s", "t", "s"}), "'s' is named twice");
  EXPECT_PRED2(contains, refusal({.nic = "net_null0", .files = {"a"}}), "neither --nic");
  EXPECT_PRED2(contains, refusal({.address = group, .files = {"a"}}), "nor --feed udp://");
  EXPECT_PRED2(contains, refusal({.address = port::testing::sender, .ip = ip}), "sent to 10.0.0.1");
  EXPECT_PRED2(contains, refusal({.ip = ip}), "--ip needs");
  EXPECT_PRED2(contains, refusal({.address = group, .filter = "udp"}), "need --feed FILE");
}

}  // namespace
}  // namespace fanwire::host
