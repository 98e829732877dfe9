// DPDK's process-wide state: its environment (EAL), its log and its threads.
#pragma once

#include <optional>
#include <string>

namespace fanwire::port::dpdk {

/// Starts DPDK, unless that is done. With `pci_device` it takes huge pages and probes that device;
/// without, it needs no privilege and touches no hardware. Throws Error.
void start(const std::optional<std::string>& pci_device, std::optional<unsigned> polling_cpu);

/// Throws Error with `action`, the error's text and what DPDK has logged since the last call.
[[noreturn]] void fail(const std::string& action, int error);
/// Calls `fail` if a DPDK call gave a negative `result`.
void check(int result, const std::string& action);
/// Forgets what DPDK has logged, so that it is not taken for the cause of a later failure.
void clear_log();

/// Gives the calling thread its own cache in each pool, until it exits.
void register_thread() noexcept;

/// Runs the timers that drivers have set on the calling thread, or on the lcore `other`. DPDK
/// leaves that to the application, and ena's watchdog, which asks for resets, is one.
void run_timers(unsigned other) noexcept;

/// A name that no other DPDK object of this process has.
[[nodiscard]] std::string unique_name();

}  // namespace fanwire::port::dpdk
