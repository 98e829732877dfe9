// What a relay counts. docs/relays.md explains each.
#pragma once

#include <array>

#include "fanwire/stream.hpp"
#include "link/receiver.hpp"

namespace fanwire::relay {

/// They outlast a connection and an opening of the replica, whose counters only show them.
class Figures {
 public:
  std::uint64_t connected = 0;
  std::uint64_t cut_off = 0;
  std::uint64_t lag = 0;
  std::uint64_t hops = 0;
  std::uint64_t messages = 0;
  std::uint64_t connects = 0;
  std::uint64_t failures = 0;
  std::uint64_t redirects = 0;
  std::uint64_t loops = 0;
  std::uint64_t forks = 0;
  std::uint64_t leapt = 0;
  std::uint64_t bytes = 0;
  std::uint64_t missed = 0;
  std::uint64_t garbage = 0;

  /// Adds what a connection has counted since `added`, and updates that.
  void add(const link::ReceiverCounters& now, link::ReceiverCounters& added) noexcept {
    bytes += now.bytes - added.bytes;
    missed += now.missed - added.missed;
    garbage += now.garbage - added.garbage;
    added = now;
  }

  void attach(Stream& stream) {
    for (Shown& each : shown_) each.counter = &stream.counter(each.name);
  }
  /// The stream must still be open.
  void show() const noexcept {
    for (const Shown& each : shown_) each.counter->set(this->*each.figure);
  }

 private:
  struct Shown {
    const char* name;
    std::uint64_t Figures::*figure;
    Counter* counter = nullptr;
  };
  std::array<Shown, 14> shown_{{{"relay_connected", &Figures::connected},
                                {"relay_cut_off", &Figures::cut_off},
                                {"relay_lag", &Figures::lag},
                                {"relay_hops", &Figures::hops},
                                {"relay_messages", &Figures::messages},
                                {"relay_connects", &Figures::connects},
                                {"relay_failures", &Figures::failures},
                                {"relay_redirects", &Figures::redirects},
                                {"relay_loops", &Figures::loops},
                                {"relay_forks", &Figures::forks},
                                {"relay_leapt", &Figures::leapt},
                                {"relay_bytes", &Figures::bytes},
                                {"relay_missed", &Figures::missed},
                                {"relay_garbage", &Figures::garbage}}};
};

}  // namespace fanwire::relay
