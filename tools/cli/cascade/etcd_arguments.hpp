// The options that all commands which use etcd have in common.
#pragma once

#include <optional>

#include "cascade/node.hpp"
#include "options.hpp"

namespace fanwire::cli {

/// --etcd, with those for its prefix, TLS and login.
class EtcdArguments {
 public:
  /// Returns --etcd itself, for a command that requires it.
  Option& declare(Options& options, std::string_view help);

  /// Empty without --etcd. Throws UsageError, also for an option that would then have no effect.
  [[nodiscard]] std::optional<cascade::EtcdOptions> get() const;

 private:
  cascade::EtcdOptions etcd_;
  std::string given_;  // An option that needs --etcd.
};

/// Those, and what a node says of itself: --fanout, --bandwidth, --advertise and --lease.
class NodeArguments {
 public:
  enum class Role : std::uint8_t { origin, relay };

  void declare(Options& options, Role role);

  /// Empty without --etcd. The caller adds `origins`, and `address` unless it has a port already.
  /// Throws UsageError.
  [[nodiscard]] std::optional<cascade::NodeOptions> get() const;

 private:
  EtcdArguments etcd_;
  cascade::NodeOptions node_;
  std::string given_;
};

// These throw for text that is not what they read.

[[nodiscard]] std::uint32_t parse_fanout(std::string_view text);
[[nodiscard]] std::uint32_t parse_spare(std::string_view text);

}  // namespace fanwire::cli
