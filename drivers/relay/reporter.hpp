// What a relay tells of itself: to its log, its gateway, the stream's counters and its owner.
#pragma once

#include <condition_variable>
#include <mutex>
#include <set>

#include "gateway/options.hpp"
#include "link/receiver.hpp"
#include "relay/relay.hpp"

namespace fanwire::relay {

/// They outlast a connection and an opening of the replica. docs/relays.md explains each.
struct Figures {
  std::uint64_t connected = 0;
  std::uint64_t cut_off = 0;
  std::uint64_t lag = 0;
  std::uint64_t hops = 0;
  std::uint64_t messages = 0;
  std::uint64_t connects = 0;
  std::uint64_t failures = 0;
  std::uint64_t redirects = 0;
  std::uint64_t loops = 0;
  std::uint64_t forks = 0;
  std::uint64_t leapt = 0;
  std::uint64_t bytes = 0;
  std::uint64_t missed = 0;
  std::uint64_t garbage = 0;

  /// Adds what a connection has counted since `added`, and updates that.
  void add(const link::ReceiverCounters& now, link::ReceiverCounters& added) noexcept;
};

/// For the thread that polls, but for `status`. If that thread hangs, others go on serving the
/// replica and its figures, so a watchdog then reports the relay as cut off.
class Reporter {
 public:
  Reporter(const Engine& engine, const RelayOptions& options);
  Reporter(const Reporter&) = delete;
  Reporter& operator=(const Reporter&) = delete;
  ~Reporter();

  /// Logs each line once, until `forget_lines`.
  void tell(const std::string& line);
  /// The same, and the status shows it as the trouble.
  void complain(std::string line) { tell(now.trouble = std::move(line)); }
  void forget_lines() noexcept { told_.clear(); }

  /// The replica has been opened, or with null closed.
  void attach(Stream* stream);
  /// Makes `now`, `figures` and these known. False if another thread was reading them.
  bool publish(std::span<const port::Endpoint> upstreams, const std::vector<std::uint64_t>& path);
  [[nodiscard]] RelayStatus status() const;

  RelayStatus now;
  Figures figures;

 private:
  void watch();

  const RelayOptions& options_;
  std::set<std::string> told_;

  mutable std::mutex mutex_;  // For the rest.
  std::vector<Counter*> counters_;
  Counter* cut_off_counter_ = nullptr;
  std::optional<gateway::Upstream> upstream_told_;
  RelayStatus published_;
  unsigned looks_since_published_ = 0;
  bool stopping_ = false;
  std::condition_variable stop_;
  std::thread watchdog_;
};

}  // namespace fanwire::relay
