// Writes a target's seeds into $FANWIRE_FUZZ_SEEDS, before libFuzzer reads that folder.
#include <filesystem>
#include <fstream>

#include "fuzz.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer calls it by name.
extern "C" int LLVMFuzzerInitialize(int*, char***) {
  const char* const folder = std::getenv("FANWIRE_FUZZ_SEEDS");
  if (folder == nullptr) return 0;
  int count = 0;
  for (const std::string& seed : fanwire::fuzz::seeds()) {
    std::ofstream file(std::filesystem::path(folder) / ("seed-" + std::to_string(++count)));
    fanwire::fuzz::require((file << seed).flush().good(), "a seed can be written");
  }
  return 0;
}
