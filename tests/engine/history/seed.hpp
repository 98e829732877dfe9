#pragma once

#include <gtest/gtest.h>

namespace fanwire::testing {

/// A test's seed. It is fixed, unless --gtest_random_seed=N asks for another set.
inline std::uint64_t seed_for(std::uint64_t number) {
  return number + 1000 * static_cast<std::uint64_t>(GTEST_FLAG_GET(random_seed));
}

}  // namespace fanwire::testing
