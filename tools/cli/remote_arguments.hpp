// The options with which a command reaches another host.
#pragma once

#include "cascade/etcd_arguments.hpp"
#include "fanwire/connect.hpp"
#include "options.hpp"
#include "port/network.hpp"

namespace fanwire::cli {

// An unset shell variable must not turn encryption off, or select kernel sockets, so these refuse
// an empty text with UsageError.

[[nodiscard]] std::filesystem::path parse_secret_file(std::string_view text);
[[nodiscard]] std::string parse_device(std::string_view text);
[[nodiscard]] std::uint32_t parse_gateway(std::string_view text);
/// HOST:PORT, or a PORT of loopback as `serve --listen` takes it. A name is looked up now.
[[nodiscard]] std::string parse_peer(std::string_view text);

/// --nic, --ip, --gateway and --vlan.
void declare_device(Options& options, port::NetworkOptions& network);

/// --secret-file, --mtu, and --nic with its addresses.
class LinkArguments {
 public:
  void declare(Options& options);

  [[nodiscard]] bool has_nic() const { return !network_.nic.empty(); }
  /// For a command that stays on this host. Throws UsageError if any is given without `needed`.
  void refuse_without(std::string_view needed) const;
  /// It opens the NIC, so call it once, and before other threads start. Throws UsageError or Error.
  [[nodiscard]] ConnectOptions open() const;

 private:
  std::filesystem::path secret_file_;
  std::optional<std::size_t> mtu_;
  port::NetworkOptions network_;
};

/// Those, and --connect or --etcd.
class RemoteArguments {
 public:
  /// Which node of a cascade --etcd leads to.
  enum class Node : std::uint8_t { least_loaded, origin };

  void declare(Options& options);

  [[nodiscard]] bool has_nic() const { return link_.has_nic(); }
  /// Null for a local stream. Otherwise as LinkArguments::open.
  [[nodiscard]] std::shared_ptr<Remote> open(std::string_view stream, Node node) const;

 private:
  std::vector<std::string> addresses_;
  EtcdArguments etcd_;
  LinkArguments link_;
};

}  // namespace fanwire::cli
