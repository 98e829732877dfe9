// What the commands that run a host have in common.
#pragma once

#include "cascade/etcd_arguments.hpp"
#include "command.hpp"
#include "host/config.hpp"

namespace fanwire::cli {

class Hosting {
 public:
  /// The options of the whole host: its cores, network, link, cascade and metrics.
  void declare(Options& options, NodeArguments::Role role);

  [[nodiscard]] host::HostConfig& config() noexcept { return config_; }

  /// Hosts until a stop signal, and tells systemd once it is ready.
  Exit run(const std::filesystem::path& dir);

 private:
  void declare_engine(Options& options);
  void declare_network(Options& options);
  void declare_link(Options& options);

  host::HostConfig config_;
  NodeArguments node_;
  bool no_verify_checksums_ = false;
  bool no_nic_timestamps_ = false;
};

/// Segments, flushing and retention.
void declare_journal(Options& options, StreamOptions& journal);

}  // namespace fanwire::cli
