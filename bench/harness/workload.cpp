#include "harness/workload.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <random>

namespace fanwire::bench {
namespace {

enum class Draw : std::uint8_t { keys = 1, interests, timers };

/// Seeded by its use, so that every system gets the same round.
std::mt19937_64 generator_for(Draw draw) { return std::mt19937_64(static_cast<unsigned>(draw)); }

std::vector<std::uint16_t> draw_keys(bool uniform) {
  std::vector<double> weights(key_count);
  for (std::uint32_t key = 0; key < key_count; ++key) weights[key] = uniform ? 1 : 1.0 / (key + 1);
  std::discrete_distribution<std::uint16_t> zipf(weights.begin(), weights.end());
  std::mt19937_64 random = generator_for(Draw::keys);
  std::vector<std::uint16_t> keys(Script::period);
  std::ranges::generate(keys, [&] { return zipf(random); });
  return keys;
}

template <bool Uniform>
const std::uint16_t* drawn_keys() {
  static const std::vector<std::uint16_t> keys = draw_keys(Uniform);
  return keys.data();
}

}  // namespace

std::string key_name(std::uint32_t key) { return fmt::format("K{:05}", key); }

Script::Script(bool uniform) : keys_(uniform ? drawn_keys<true>() : drawn_keys<false>()) {}

std::string Audience::name() const {
  const char* const keyed_as = keys_each > keys_per_subscriber ? "wide"
                               : uniform                       ? "uniform"
                                                               : "keyed";
  return fmt::format("{}:{}", keyed ? keyed_as : "all", subscribers);
}

Workload::Workload(Audience audience, std::uint32_t messages, bool timed)
    : audience_(audience),
      messages_(messages),
      script_(audience.uniform),
      keys_(audience.subscribers),
      subscribers_(audience.keyed ? key_count : 1) {
  std::mt19937_64 random = generator_for(Draw::interests);
  std::vector<std::uint16_t> every_key(key_count);
  std::iota(every_key.begin(), every_key.end(), std::uint16_t{0});
  for (std::uint32_t subscriber = 0; subscriber < audience.subscribers; ++subscriber) {
    const auto number = static_cast<std::uint16_t>(subscriber);
    if (audience.keyed) {
      std::ranges::sample(every_key, std::back_inserter(keys_[number]), audience.keys_each, random);
      for (const std::uint16_t key : keys_[number]) subscribers_[key].push_back(number);
    } else {
      subscribers_[0].push_back(number);
    }
  }

  for (std::uint32_t index = 0; index < messages; ++index) {
    deliveries_ += subscribers_of(script_[index].key()).size();
  }

  if (!timed) return;
  random = generator_for(Draw::timers);
  timers_.resize(std::min(messages, Script::period));
  for (std::uint32_t index = 0; index < timers_.size(); ++index) {
    const auto matching = subscribers_of(script_[index].key());
    if (!matching.empty()) timers_[index] = matching[random() % matching.size()];
  }
}

}  // namespace fanwire::bench
