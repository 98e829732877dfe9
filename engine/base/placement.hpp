// Where threads run and where their memory comes from.
#pragma once

#include <functional>
#include <optional>
#include <thread>

namespace fanwire::base {

/// Starts the threads that serve a sequencer: off its CPU, but with memory from its NUMA node.
class Placement {
 public:
  Placement() = default;
  /// Throws Error if the process cannot use that CPU.
  explicit Placement(std::optional<unsigned> sequencer_cpu);

  /// The thread takes no signals, which are left to the program's own threads.
  [[nodiscard]] std::thread start(const char* name, std::function<void()> body) const;

 private:
  std::optional<unsigned> sequencer_cpu_;
};

}  // namespace fanwire::base
