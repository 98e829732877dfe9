// Serves a process's streams to Prometheus.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "fanwire/types.hpp"
#include "port/endpoint.hpp"

namespace fanwire::metrics {

/// By name, as StreamStat::counters. See catalog.cpp for what each name becomes.
using Counters = std::map<std::string, std::uint64_t>;

/// The functions are called on the server's threads, for one scrape at a time.
struct ServerOptions {
  port::Endpoint listen = {};  ///< TCP. Port 0 picks a free one.
  std::filesystem::path dir = default_dir();
  /// The streams that are hosted now.
  std::function<std::vector<std::string>()> streams = {};
  /// Figures of the whole process, such as its state in a cascade.
  std::function<Counters()> node_counters = {};
  /// Called once, on a thread from which all the server's threads inherit their CPUs.
  std::function<void()> place_threads = {};
};

/// Answers `GET /metrics` while it lives. A scrape asks each stream's control socket, as `stat`
/// does, so the sequencer takes no part in it, and between scrapes nothing is done.
class Server {
 public:
  /// Throws Error if it cannot listen.
  explicit Server(ServerOptions options);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server();

  [[nodiscard]] port::Endpoint address() const noexcept;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace fanwire::metrics
