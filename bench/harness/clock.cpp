#include "harness/clock.hpp"

#include <chrono>
#include <limits>
#include <thread>

namespace fanwire::bench {
namespace {

struct Reading {
  std::chrono::steady_clock::time_point time;
  Ticks ticks = 0;
};

/// The tightest of several tries, as any one may be interrupted.
Reading read_both_clocks() {
  Reading best;
  Ticks tightest = std::numeric_limits<Ticks>::max();
  for (int attempt = 0; attempt < 16; ++attempt) {
    const Ticks before = ticks_after_loads();
    const auto time = std::chrono::steady_clock::now();
    const Ticks width = ticks_after_loads() - before;
    if (width < tightest) {
      tightest = width;
      best = {time, before + width / 2};
    }
  }
  return best;
}

}  // namespace

double ticks_per_ns() {
  static const double rate = [] {
    const Reading first = read_both_clocks();
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
    const Reading last = read_both_clocks();
    return static_cast<double>(last.ticks - first.ticks) /
           std::chrono::duration<double, std::nano>(last.time - first.time).count();
  }();
  return rate;
}

}  // namespace fanwire::bench
