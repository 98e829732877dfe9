#include "host/config.hpp"

#include <gtest/gtest.h>

#include "drivers/port/test_bytes.hpp"
#include "host/addresses.hpp"

namespace fanwire::host {
namespace {

using port::Endpoint;
using port::testing::contains;
using port::testing::error_of;
using port::testing::group;

constexpr port::InterfaceAddress ip{0x0A000002, 24};
constexpr Endpoint peer{0x0A000001, 9};
constexpr Endpoint loopback{0x7F000001, 9};
constexpr std::chrono::seconds second(1);

std::string refusal(FeedConfig feed, OutputConfig out = {}, port::NetworkOptions network = {}) {
  return error_of([&] {
    static_cast<void>(
        checked({.network = network, .streams = {{.name = "s", .feed = feed, .out = out}}}));
  });
}

std::string refusal_of(std::vector<StreamConfig> streams) {
  return error_of([&] { static_cast<void>(checked({.streams = streams})); });
}

port::NetworkOptions nic() { return {.nic = "net_null0", .ip = ip}; }

TEST(host_addresses, a_source_is_a_line_a_server_or_a_file) {
  FeedConfig feed;
  add_source(feed, "udp://233.54.12.111:26477");
  add_source(feed, "udp://10.0.0.1@233.54.12.111:26477");
  add_source(feed, "soup://localhost:9");
  add_source(feed, "udp.pcap");
  ASSERT_EQ(feed.lines.size(), 2U);
  EXPECT_EQ(feed.lines[0].destination, group);
  EXPECT_EQ(feed.lines[0].source, 0U);
  EXPECT_EQ(feed.lines[1].destination, group);
  EXPECT_EQ(feed.lines[1].source, peer.address);
  EXPECT_EQ(feed.soup, loopback);
  EXPECT_EQ(feed.files, std::vector<std::filesystem::path>{"udp.pcap"});
  for (const char* bad : {"soup://127.0.0.1:1", "", "udp://", "udp://@233.0.0.1:1", "://"}) {
    EXPECT_THROW(add_source(feed, bad), Error) << bad;
  }
}

TEST(host_addresses, a_listener_is_on_loopback_unless_it_says_otherwise) {
  for (const char* text : {"9", ":9", "localhost:9"}) EXPECT_EQ(resolve_listener(text), loopback);
  EXPECT_EQ(resolve_listener("0.0.0.0:9"), (Endpoint{0, 9}));
  for (const char* bad : {"", ":", "0", "65536", "localhost", "10.1.2:9", "0x7f000001:9"}) {
    EXPECT_THROW(static_cast<void>(resolve_listener(bad)), Error) << bad;
  }
}

TEST(host_config, settings_that_agree_pass) {
  EXPECT_EQ(refusal({}), "");
  EXPECT_EQ(refusal({}, {}, {.nic = "net_null0"}), "");
  EXPECT_EQ(refusal({.lines = {{group}, {{ip.address, 1}}}, .request = peer}, {}, nic()), "");
  EXPECT_EQ(refusal({.files = {"a", "b"}, .speed = 2, .filter = "udp", .date = "2020-01-02"}), "");
  EXPECT_EQ(refusal({.files = {"a"}}, {.mold = group, .mold_ttl = 4, .soup = loopback}, nic()), "");
  EXPECT_EQ(refusal({}, {.soup = peer, .soup_credentials = {{"me", "secret"}}}), "");
}

TEST(host_config, a_nic_that_nothing_uses_is_the_first_streams_feed) {
  const auto lines = [](const OutputConfig& out) {
    const HostConfig once = checked({.network = nic(), .streams = {{.name = "s", .out = out}}});
    return checked(once).streams.front().feed.lines.size();
  };
  EXPECT_EQ(lines({}), 1U);
  EXPECT_EQ(lines({.mold = group}), 0U);
}

TEST(host_config, a_feed_that_contradicts_itself_or_has_idle_settings_is_refused) {
  EXPECT_PRED2(contains, refusal({.lines = {{group}}, .files = {"a"}}), "one feed");
  EXPECT_PRED2(contains, refusal({.lines = {{group}}, .soup = peer}), "one feed");
  EXPECT_PRED2(contains, refusal({.lines = {{group}, {group}}}), "26477 is named twice");
  EXPECT_PRED2(contains, refusal({.lines = {{peer, 1}}}), "not a multicast group");
  EXPECT_PRED2(contains, refusal({.request = peer, .soup = peer}), "need --feed udp://");
  EXPECT_PRED2(contains, refusal({.reorder_wait = second}), "need --feed udp://");
  EXPECT_PRED2(contains, refusal({.lines = {{group}}, .request = group}), "one host's address");
  EXPECT_PRED2(contains, refusal({.lines = {{group}}, .request_tries = 3}), "need --feed-request");
  EXPECT_PRED2(contains, refusal({.lines = {{group}}, .request = peer, .request_tries = 0}),
               "above 0");
  EXPECT_PRED2(contains, refusal({.credentials = {{"me", "secret"}}}), "needs --feed soup://");
  EXPECT_PRED2(contains, refusal({.lines = {{group}}, .filter = "udp"}), "need --feed FILE");
}

TEST(host_config, a_link_that_is_unsafe_or_has_idle_settings_is_refused) {
  const auto refusal_with = [](const LinkConfig& link, const UpstreamConfig& upstream = {},
                               const port::NetworkOptions& network = {}) {
    return error_of([&] {
      static_cast<void>(checked(
          {.network = network, .streams = {{.name = "s", .upstream = upstream}}, .link = link}));
    });
  };
  const Endpoint own{ip.address, 9};
  EXPECT_EQ(refusal_with({.listen = loopback}), "");
  EXPECT_EQ(refusal_with({.listen = own, .open = true}, {{peer}}, nic()), "");
  EXPECT_PRED2(contains, refusal_with({.listen = Endpoint{0, 9}}), "--secret-file");
  EXPECT_PRED2(contains, refusal_with({.listen = group, .open = true}), "not a group");
  EXPECT_PRED2(contains, refusal_with({.mtu = 1400}), "--mtu needs --upstream");
  EXPECT_PRED2(contains, refusal_with({.mtu = 575}, {{peer}}), "from 576 to 9000");
  EXPECT_PRED2(contains, refusal_with({.open = true}), "need --listen");
  EXPECT_PRED2(contains, refusal_with({.secret_file = "a"}), "needs --listen or --upstream");
  EXPECT_PRED2(contains, refusal_with({.listen = loopback}, {{loopback}}), "loop");
  EXPECT_PRED2(contains, refusal_with({}, {.from = Position::now()}), "needs --upstream");
  EXPECT_PRED2(contains, refusal_with({}, {{group}}), "one host's address");
  EXPECT_PRED2(contains, refusal_with({}, {{loopback}}, nic()), "cannot reach");
  EXPECT_PRED2(contains, refusal_with({}, {{peer}}, {.nic = "net_null0"}), "needs --ip");
  EXPECT_PRED2(contains, refusal_with({.listen = loopback}, {}, nic()), "give 10.0.0.2:9");
  EXPECT_EQ(refusal_with({.listen = own, .open = true, .cpu = 1}, {}, nic()), "");
  EXPECT_PRED2(contains,
               refusal_of({{.name = "s", .feed = {.lines = {{group}}}, .upstream = {{peer}}}}),
               "takes no --feed");
}

TEST(host_config, outputs_that_are_unsafe_or_have_idle_settings_are_refused) {
  EXPECT_PRED2(contains, refusal({}, {.mold = peer, .mold_ttl = 2}), "multicast group");
  EXPECT_PRED2(contains, refusal({}, {.mold = group, .mold_allow = {ip}}), "need --mold-requests");
  EXPECT_PRED2(contains, refusal({}, {.mold_requests = group}), "not on a group");
  EXPECT_PRED2(contains, refusal({}, {.soup_clients = 2}), "need --soup");
  EXPECT_PRED2(contains, refusal({}, {.soup = Endpoint{0, 9}}), "credentials");
  EXPECT_PRED2(contains, refusal({.lines = {{group}}}, {.mold = group}), "own --feed");
}

TEST(host_config, a_network_that_cannot_carry_the_streams_is_refused) {
  EXPECT_PRED2(contains, refusal({.files = {"a"}}, {}, nic()), "--nic carries only");
  EXPECT_PRED2(contains, refusal({}, {}, {.ip = ip}), "--ip needs");
  EXPECT_PRED2(contains, refusal({.lines = {{peer}}}, {}, {.ip = ip}), "sent to 10.0.0.1");
  EXPECT_PRED2(contains, refusal({}, {.mold = group}, {.nic = "net_null0"}), "need --ip");
  EXPECT_PRED2(contains, refusal({}, {.mold = loopback}, nic()), "on loopback");
  EXPECT_PRED2(contains, refusal({}, {.mold = Endpoint{0x0A000101, 9}}, nic()), "--gateway");
  EXPECT_PRED2(contains, refusal({}, {.mold_requests = loopback}, nic()), "give 10.0.0.2:9");
}

TEST(host_config, a_nic_is_sized_for_its_ports_up_to_its_limit) {
  HostConfig config{.network = nic()};
  for (std::uint16_t number = 1; number <= port::device_ports_max / 2; ++number) {
    config.streams.push_back({.name = std::to_string(number),
                              .feed = {.lines = {{{group.address, number}}}, .request = peer}});
    EXPECT_EQ(checked(config).network.ports_max, 2U * number);
  }
  config.streams.front().out.mold = peer;
  EXPECT_PRED2(contains, error_of([&] { static_cast<void>(checked(config)); }), "at most 64");
}

TEST(host_config, a_nic_stamps_frames_only_for_a_feed) {
  HostConfig config{.network = nic(), .streams = {{.name = "s", .out = {.mold = peer}}}};
  EXPECT_FALSE(checked(checked(config)).network.nic_timestamps);
  config.streams.front().feed.lines = {{group}};
  EXPECT_TRUE(checked(config).network.nic_timestamps);
  config.network.nic_timestamps = false;
  EXPECT_FALSE(checked(config).network.nic_timestamps);
}

TEST(host_config, streams_share_neither_names_nor_addresses) {
  EXPECT_PRED2(contains, refusal_of({}), "no stream");
  EXPECT_PRED2(contains, refusal_of({{"s"}, {"t"}, {"s"}}), "'s' is named twice");
  const OutputConfig out{.soup = loopback};
  EXPECT_PRED2(contains, refusal_of({{.name = "s", .out = out}, {.name = "t", .out = out}}),
               "--soup 127.0.0.1:9 is named twice");
}

}  // namespace
}  // namespace fanwire::host
