// What the fuzz targets share. See tools/fuzz.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

namespace fanwire::fuzz {

/// Each target defines this: a few valid, synthetic inputs for the fuzzer to start from.
std::vector<std::string> seeds();

/// Makes a broken promise a finding.
inline void require(bool holds, const char* promise) {
  if (holds) return;
  std::fprintf(stderr, "broken: %s\n", promise);
  std::abort();
}

}  // namespace fanwire::fuzz
