// How to reach etcd.
#pragma once

#include <chrono>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace fanwire::cascade {

struct EtcdOptions {
  /// Members of one cluster, as in "https://etcd-1:2379". Each may be a list with commas.
  std::vector<std::string> endpoints = {};
  /// All keys lie under it, so that several cascades can share a cluster.
  std::string prefix = "/fanwire/";

  std::filesystem::path ca_file = {};    ///< Verifies the servers. By default, the system's roots.
  std::filesystem::path cert_file = {};  ///< This client's certificate, if the servers ask for one.
  std::filesystem::path key_file = {};   ///< Its key, unless `cert_file` holds that too.
  std::string user = {};                 ///< Empty if etcd has no authentication.
  std::string password = {};

  /// How long one endpoint gets to answer before the next is tried.
  std::chrono::milliseconds timeout{3000};
};

/// Gives each endpoint the form "SCHEME://HOST:PORT", where "HOST" alone is http on port 2379, and
/// ends the prefix with a slash. Throws Error if one is malformed, or if settings contradict.
[[nodiscard]] EtcdOptions checked(EtcdOptions options);

}  // namespace fanwire::cascade
