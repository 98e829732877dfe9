// The list of benchmarks, to which each file of cases adds its own.
#pragma once

#include <array>

#include "harness/plan.hpp"
#include "harness/round.hpp"

namespace fanwire::bench {

inline constexpr std::array payload_sizes{small_payload_bytes, large_payload_bytes};
inline constexpr std::array latency_audiences{Audience{1}, Audience{64}, Audience{64, true},
                                              Audience{512, true}};
inline constexpr std::array rate_audiences{Audience{1}, Audience{8}, Audience{64},
                                           Audience{64, true}, Audience{512, true}};

struct Benchmark {
  std::string name;
  std::function<Figures()> run_round;
};

class Catalog {
 public:
  void add(std::string name, std::function<Figures()> run_round) {
    benchmarks_.push_back({std::move(name), std::move(run_round)});
  }

  /// `name` is `CASE/SYSTEM`, to which a large payload adds its size.
  void add(std::string name, Figures (*run_round)(const Plan&), const Plan& plan) {
    if (plan.payload_bytes != small_payload_bytes) {
      name += "/bytes:" + std::to_string(plan.payload_bytes);
    }
    add(std::move(name), [=] { return run_round(plan); });
  }

  /// Names it by its plan, as in `rate/keyed:64/SYSTEM`.
  void add_fan_out(const std::string& system, Figures (*run_round)(const Plan&), const Plan& plan) {
    add((plan.timed() ? "latency/" : "rate/") + plan.audience.name() + "/" + system, run_round,
        plan);
  }

  [[nodiscard]] const std::vector<Benchmark>& benchmarks() const noexcept { return benchmarks_; }

 private:
  std::vector<Benchmark> benchmarks_;
};

}  // namespace fanwire::bench
