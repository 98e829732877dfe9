#pragma once

#include <absl/strings/str_join.h>
#include <fmt/core.h>

#include <deque>
#include <optional>
#include <random>
#include <thread>

#include "cascade/etcd.hpp"
#include "subprocess.hpp"

namespace fanwire {

/// "127.A.B.", at random. Its addresses are loopback, and their ports are as good as free.
inline std::string random_loopback_network() {
  std::random_device random;
  return fmt::format("127.{}.{}.", 2 + random() % 250, random() % 256);
}

struct LocalEtcdOptions {
  std::size_t members = 1;
  std::string network = random_loopback_network();  ///< Member N, from 0, has the address N + 1.
  std::string scheme = "http";
  std::vector<std::string> flags = {};
};

/// A cluster of real etcd servers on loopback. For the demo, the benchmarks and the tests.
class LocalEtcd {
 public:
  explicit LocalEtcd(std::filesystem::path dir, LocalEtcdOptions options = {})
      : dir_(std::move(dir)), options_(std::move(options)), members_(options_.members) {
    for (std::size_t index = 0; index < members_.size(); ++index) start(index);
  }

  [[nodiscard]] std::string url(std::size_t index = 0) const {
    return fmt::format("{}://{}{}:23790", options_.scheme, options_.network, index + 1);
  }
  [[nodiscard]] cascade::EtcdOptions client() const {
    cascade::EtcdOptions client;
    for (std::size_t index = 0; index < members_.size(); ++index)
      client.endpoints.push_back(url(index));
    return client;
  }

  [[nodiscard]] Subprocess& member(std::size_t index = 0) { return *members_[index]; }

  /// Kills that member if it runs. It keeps its data.
  void start(std::size_t index = 0) {
    const auto peer = [this](std::size_t at) {
      return fmt::format("http://{}{}:23800", options_.network, at + 1);
    };
    std::vector<std::string> peers(members_.size());
    for (std::size_t at = 0; at < peers.size(); ++at)
      peers[at] = fmt::format("etcd{}={}", at, peer(at));
    const std::string name = fmt::format("etcd{}", index);
    std::vector<std::string> command{"etcd",
                                     "--name=" + name,
                                     "--data-dir=" + (dir_ / name).string(),
                                     "--logger=zap",
                                     "--log-level=error",
                                     "--listen-client-urls=" + url(index),
                                     "--advertise-client-urls=" + url(index),
                                     "--listen-peer-urls=" + peer(index),
                                     "--initial-advertise-peer-urls=" + peer(index),
                                     "--initial-cluster=" + absl::StrJoin(peers, ",")};
    command.insert(command.end(), options_.flags.begin(), options_.flags.end());
    members_[index].emplace(std::move(command), dir_ / (name + ".log"));
  }

  /// Throws Error if it does not come to answer.
  void wait_until_ready(const cascade::EtcdOptions& options) {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(60);
    for (cascade::Etcd etcd(options);; std::this_thread::sleep_for(std::chrono::milliseconds(50))) {
      try {
        static_cast<void>(etcd.read({"ready"}));
        return;
      } catch (const cascade::Unreachable&) {
        if (std::chrono::steady_clock::now() > deadline) throw;
      }
      if (!member().has_ended()) continue;
      throw Error(member().wait() == Subprocess::not_found
                      ? "etcd is not installed; Debian's package is etcd-server"
                      : "etcd did not start: " + member().output());
    }
  }
  void wait_until_ready() { wait_until_ready(client()); }

 private:
  std::filesystem::path dir_;
  LocalEtcdOptions options_;
  std::deque<std::optional<Subprocess>> members_;
};

}  // namespace fanwire
