// Counts, from outside the code that it runs, what a thread asks of the kernel and of malloc.
#pragma once

#include <memory>

#include "harness/round.hpp"

namespace fanwire::bench {

/// Watches the thread that makes it, until `finish`. One at a time in a process.
///
/// Page faults are perf's samples, allocations are hardware breakpoints on the C library's entry
/// points, and system calls are trapped by Syscall User Dispatch and then made as they were.
class ThreadWatch {
 public:
  /// Throws Error if the kernel does not allow one of those.
  ThreadWatch();
  ~ThreadWatch();

  /// `allocations` counts frees too. `writeback_faults` are on journal pages that were mapped and
  /// that the kernel has write-protected to write them out, and `page_faults` are the rest. `wakes`
  /// are futex wakes and writes to an eventfd, and `system_calls` are the rest.
  /// With $FANWIRE_BENCH_VERBOSE, it describes the rest on standard error.
  [[nodiscard]] Figures finish();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace fanwire::bench
