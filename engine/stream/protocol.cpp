#include "stream/protocol.hpp"

#include <sys/stat.h>

#include <nlohmann/json.hpp>

namespace fanwire {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SubscriberStat, name, pid, state, lag, keys, prefixes, fallbacks,
                                   pinned_bytes, address, counters)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(StreamStat, last_seq, durable_seq, stalled, keys, publishers,
                                   subscribers, counters)

namespace stream {
namespace {

/// 0 if unknown.
std::uint64_t own_pid_namespace() {
  struct stat status {};
  return stat("/proc/self/ns/pid", &status) == 0 ? status.st_ino : 0;
}

}  // namespace

// CBOR, since a name need not be valid UTF-8.
std::string encode(const StreamStat& stat) {
  std::string encoded;
  nlohmann::json object(stat);
  object["pid_namespace"] = own_pid_namespace();
  nlohmann::json::to_cbor(object, encoded);
  return encoded;
}

StreamStat decode_stat(std::string_view encoded) {
  const auto object = nlohmann::json::from_cbor(encoded);
  auto stat = object.get<StreamStat>();
  // In another namespace than the engine's, the same numbers are other processes.
  if (object.at("pid_namespace") != own_pid_namespace()) {
    for (SubscriberStat& subscriber : stat.subscribers) subscriber.pid = 0;
  }
  return stat;
}

}  // namespace stream
}  // namespace fanwire
