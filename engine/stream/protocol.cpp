#include "stream/protocol.hpp"

#include <nlohmann/json.hpp>

namespace fanwire {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SubscriberStat, name, pid, state, lag, keys, prefixes, fallbacks,
                                   pinned_bytes, address, counters)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(StreamStat, last_seq, durable_seq, stalled, keys, publishers,
                                   subscribers, counters)

namespace stream {

// CBOR, since a name need not be valid UTF-8.
std::string encode(const StreamStat& stat) {
  std::string encoded;
  nlohmann::json::to_cbor(nlohmann::json(stat), encoded);
  return encoded;
}

StreamStat decode_stat(std::string_view encoded) {
  return nlohmann::json::from_cbor(encoded).get<StreamStat>();
}

}  // namespace stream
}  // namespace fanwire
