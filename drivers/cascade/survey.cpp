#include "cascade/survey.hpp"

#include <algorithm>

namespace fanwire::cascade {

bool Survey::has_copy(Address relay) const {
  const Carrier* carrier = at(relay);
  const std::uint64_t id = carrier != nullptr ? carrier->figures().stream_id : 0;
  return id != 0 && (stream_id == 0 || id == stream_id);
}

bool Survey::is_ready(Address relay) const {
  return has_copy(relay) && at(relay)->figures().flowing;
}

Surveys survey(const Cluster& cluster) {
  Surveys all;
  for (const auto& [name, announcement] : cluster.origins) {
    Survey& stream = all.streams[name];
    stream.announcement = &announcement;
    const Report* node = find_in(cluster.nodes, announcement.address);
    if (const StreamReport* report = node != nullptr ? find_in(node->streams, name) : nullptr) {
      stream.origin = node;
      stream.stream_id = report->figures.stream_id;
      stream.bytes_per_second = report->bytes_per_second;
    }
  }
  all.loads.reserve(cluster.nodes.size());
  for (const auto& [address, node] : cluster.nodes) {
    Share& load = all.loads[address];
    for (const auto& [name, report] : node.streams) {
      Survey& stream = all.streams[name];
      // An origin that lost the name to another has a stream of its own, not this one.
      if (node.role == Report::Role::origin && stream.origin != &node) continue;
      const std::uint32_t fanout = fanout_at(node.capacity, stream.bytes_per_second);
      const std::uint64_t children =
          std::uint64_t{report.figures.subscribers} + report.figures.relays;
      load += share_of(std::min<std::uint64_t>(children, fanout_max), fanout);
      stream.subscribers += report.figures.subscribers;
      stream.carriers[address] = {.report = &report, .fanout = fanout};
    }
  }
  for (auto& [name, stream] : all.streams) {
    for (auto& [address, carrier] : stream.carriers) carrier.load = all.loads[address];
  }
  return all;
}

}  // namespace fanwire::cascade
