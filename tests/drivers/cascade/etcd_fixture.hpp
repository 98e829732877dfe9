#pragma once

#include <gmock/gmock.h>

#include "local_etcd.hpp"
#include "scratch_dir.hpp"

namespace fanwire::cascade {

using namespace std::chrono_literals;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

/// The disk's delays are not under test, and a lone member need not wait to be elected.
inline std::vector<std::string> quick_flags() {
  return {"--unsafe-no-fsync", "--heartbeat-interval=10", "--election-timeout=100"};
}

template <class Condition>
[[nodiscard]] bool eventually(Condition condition) {
  const auto deadline = std::chrono::steady_clock::now() + 60s;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(20ms);
  }
  return true;
}

inline EtcdOptions patient(EtcdOptions options) {
  options.timeout = 20s;
  return options;
}

class WithEtcd : public ::testing::Test {
 protected:
  WithEtcd() { server.wait_until_ready(); }

  Revision put(const std::string& key, const std::optional<std::string>& value,
               LeaseId lease = {}) {
    const Etcd::Write write{key, value, lease};
    return *etcd.write({&write, 1});
  }
  Etcd::Entry get(const std::string& key) { return etcd.read({key}).entries[key]; }

  ScratchDir dir;
  LocalEtcd server{dir.path(), {.flags = quick_flags()}};
  Etcd etcd{patient(server.client())};
};

}  // namespace fanwire::cascade
