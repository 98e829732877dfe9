// Where threads run and where their memory comes from.
#pragma once

#include <atomic>
#include <functional>
#include <optional>
#include <thread>
#include <vector>

namespace fanwire::base {

/// Keeps the calling thread off a CPU, unless it may use no other.
void keep_thread_off(unsigned cpu);

/// Starts the threads that serve a sequencer: off its CPU and its workers', but with memory from
/// its NUMA node.
class Placement {
 public:
  Placement() = default;
  /// Throws Error if the process cannot use those CPUs, or the sequencer's is a worker's too.
  Placement(std::optional<unsigned> sequencer_cpu, std::vector<unsigned> worker_cpus);

  /// The thread takes no signals, which are left to the program's own threads.
  [[nodiscard]] std::thread start(const char* name, std::function<void()> body) const;
  /// The same, but pinned to the least used of the workers' CPUs, if any were named.
  [[nodiscard]] std::thread start_worker(const char* name, std::function<void()> body) const;
  /// True unless each worker has a CPU to itself.
  [[nodiscard]] bool workers_share_cpus() const noexcept {
    // Relaxed: a hint.
    return worker_count_.load(std::memory_order_relaxed) > worker_cpus_.size();
  }

 private:
  std::optional<unsigned> sequencer_cpu_;
  std::vector<unsigned> worker_cpus_;
  mutable std::vector<std::atomic<unsigned>> workers_on_;  // Each of those.
  mutable std::atomic<std::size_t> worker_count_{0};
};

}  // namespace fanwire::base
