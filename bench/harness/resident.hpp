// The memory that this process takes, journal pages aside.
#pragma once

#include <atomic>
#include <cstdint>
#include <thread>

namespace fanwire::bench {

/// Resident pages of every mapping but the journal's segments. Of shared memory that the process
/// maps, all pages count once, whoever touched them.
[[nodiscard]] std::uint64_t resident_bytes();

/// Samples resident_bytes on a thread of its own.
class ResidentPeak {
 public:
  ResidentPeak();

  /// The most so far, this moment included.
  [[nodiscard]] std::uint64_t bytes() const;

 private:
  std::atomic<std::uint64_t> peak_{0};
  std::jthread sampler_;
};

}  // namespace fanwire::bench
