// An IpHost on a clock that the test moves.
#pragma once

#include <gtest/gtest.h>

#include "port/ip_host.hpp"
#include "test_frames.hpp"

namespace fanwire::port::testing {

class HostFixture : public ::testing::Test {
 protected:
  HostFixture() { make({.ip = own_ip}); }

  void make(const NetworkOptions& options, std::uint32_t seed = 1) {
    host.emplace(own_mac, options, seed, wire);
    wire.take();
  }

  FrameKind hear(const std::string& frame) {
    return host->on_frame(as_bytes(frame), vlan_of(as_bytes(frame), std::nullopt), now);
  }

  /// Lets time pass, waking the host only when it asks, and gives all that it has sent.
  Frames after(Instant span) {
    const Instant end = now + span;
    while (host->next_deadline() <= end) {
      now = std::max(now, host->next_deadline());
      host->on_timer(now);
    }
    now = end;
    return wire.take();
  }

  Recorder wire;
  Instant now = std::chrono::hours(1);
  std::optional<IpHost> host;
};

}  // namespace fanwire::port::testing
