#include "harness/stage.hpp"

#include <algorithm>
#include <array>
#include <ctime>

#include "fanwire/engine.hpp"
#include "harness/settings.hpp"

namespace fanwire::bench {
namespace {

// Long enough for a daemon to enter its loop.
constexpr double start_ahead_ns = 1'000'000;
constexpr std::size_t probe_rallies = 31;
constexpr std::uint64_t hops_per_rally = 256;
constexpr double like_floor_ratio_max = 1.5;

}  // namespace

void settle(const std::function<void()>& upkeep) {
  constexpr std::chrono::milliseconds look{20};
  constexpr int looks_max = 100;
  constexpr std::clock_t quiet_cpu_max = CLOCKS_PER_SEC / 1000;
  for (int looks = 0; looks < looks_max; ++looks) {
    upkeep();
    const std::clock_t before = std::clock();
    std::this_thread::sleep_for(look);
    if (std::clock() - before <= quiet_cpu_max) return;
  }
}

Ticks Stage::begin_leading(const std::function<void()>& upkeep) {
  pin_thread(cpus().publisher);
  leader_ready_.raise();
  follower_ready_.wait(upkeep);
  settle(upkeep);
  follower_settled_.wait(upkeep);
  settled_.raise();
  floor_before_ns_ = probe_floor_ns();
  start_ = ticks() + to_ticks(start_ahead_ns);
  scheduled_.raise();
  return start_;
}

Ticks Stage::begin_following(const std::function<void()>& upkeep) {
  pin_thread(cpus().subscriber);
  follower_ready_.raise();
  leader_ready_.wait(upkeep);
  settle(upkeep);
  follower_settled_.raise();
  settled_.wait(upkeep);
  echo_probe();
  while (!scheduled_.raised()) {
  }
  return start_;
}

Figures Stage::end_leading() {
  const double after_ns = probe_floor_ns();
  const auto [low, high] = std::minmax(floor_before_ns_, after_ns);
  return {{"floor_ns", high <= low * like_floor_ratio_max ? (low + high) / 2 : 0}};
}

void Stage::end_following() noexcept { echo_probe(); }

// The ball is odd while it is the follower's turn, and back at 0 after each rally.
// Relaxed throughout: it carries no data.
double Stage::probe_floor_ns() {
  std::array<Ticks, probe_rallies> rallies{};
  for (Ticks& rally : rallies) {
    const Ticks start = ticks();
    for (std::uint64_t hop = 1; hop < hops_per_rally; hop += 2) {
      ball_.store(hop, std::memory_order_relaxed);
      await_ball((hop + 1) % hops_per_rally);
    }
    rally = ticks() - start;
  }
  std::ranges::sort(rallies);
  return to_ns(rallies[probe_rallies / 2]) / hops_per_rally;
}

void Stage::echo_probe() noexcept {
  for (std::size_t rally = 0; rally < probe_rallies; ++rally) {
    for (std::uint64_t hop = 1; hop < hops_per_rally; hop += 2) {
      await_ball(hop);
      ball_.store((hop + 1) % hops_per_rally, std::memory_order_relaxed);
    }
  }
}

void Stage::await_ball(std::uint64_t value) const noexcept {
  // The other side may still be at work, and its system's threads may need this core.
  constexpr unsigned spins_per_yield = 1U << 18;
  for (unsigned spins = 1; ball_.load(std::memory_order_relaxed) != value; ++spins) {
    if (spins % spins_per_yield == 0) std::this_thread::yield();
  }
}

Figures run_alone(Round& round, const std::function<Figures(Stage&)>& measure) {
  const Shared<Stage> stage;
  round.start("publisher", [&] {
    Figures figures = measure(*stage);
    stage->done.raise();
    figures.merge(stage->end_leading());
    return figures;
  });
  round.start("probe", [&]() -> Figures {
    stage->begin_following();
    stage->done.wait();
    stage->end_following();
    return {};
  });
  return round.finish();
}

}  // namespace fanwire::bench
