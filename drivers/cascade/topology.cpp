#include "cascade/topology.hpp"

#include <fmt/core.h>

#include <array>

#include "cascade/office.hpp"

namespace fanwire::cascade {
namespace {

using State = Topology::Node::State;

/// Reports are of different moments, so their sequences do not compare. While data flows, each
/// hop's own lag is added up instead.
std::uint64_t lag_of(Address address, const Survey& survey, Address origin) {
  constexpr int hops_max = 64;
  std::uint64_t lag = 0;
  for (int hop = 0; hop < hops_max && address != origin; ++hop) {
    const Carrier* carrier = survey.at(address);
    if (carrier == nullptr) break;
    const Figures& figures = carrier->figures();
    if (const Carrier* top = survey.at(origin); !figures.flowing && top != nullptr) {
      return lag + std::max(top->figures().last_sequence, figures.last_sequence) -
             figures.last_sequence;
    }
    lag += figures.lag;
    address = figures.upstream;
  }
  return lag;
}

}  // namespace

std::string_view describe(State state) {
  constexpr std::array<std::string_view, 5> names{"live", "starting", "cut off", "draining",
                                                  "lost"};
  return names.at(static_cast<std::size_t>(state));
}

Topology make_topology(const std::string& stream, const Cluster& cluster, const Plan& plan) {
  Surveys surveys = survey(cluster);
  const Survey& found = surveys.streams[stream];
  const Address origin = found.announcement != nullptr ? found.announcement->address : plan.origin;
  std::map<Address, bool> placed;
  const auto look_at = [&](Address address) {
    placed[address] = true;
    Topology::Node node{.address = address};
    const Report* report = find_in(cluster.nodes, address);
    if (report == nullptr) return node;
    node.state = State::starting;
    node.fanout = fanout_at(report->capacity, found.bytes_per_second);
    node.load = static_cast<double>(surveys.loads[address]) / static_cast<double>(whole_node);
    const Carrier* carrier = found.at(address);
    if (carrier == nullptr) return node;
    const Figures& figures = carrier->figures();
    if (figures.stream_id != 0) node.state = figures.flowing ? State::live : State::cut_off;
    if (figures.upstream != Address()) node.upstream = figures.upstream;
    node.subscribers = figures.subscribers;
    node.relays = figures.relays;
    node.last_sequence = figures.last_sequence;
    node.lag = lag_of(address, found, origin);
    return node;
  };

  Topology topology{.origin = look_at(origin),
                    .subscribers = found.subscribers,
                    .bytes_per_second = found.bytes_per_second,
                    .shortfall = plan.shortfall};
  for (const auto& members : plan.tiers) {
    auto& tier = topology.tiers.emplace_back();
    for (const Member& member : members)
      tier.emplace_back(look_at(member.address)).parent = member.parent;
  }
  bool has_pool = false;
  for (const auto& [address, report] : cluster.nodes) {
    if (report.role == Report::Role::origin) continue;
    has_pool = true;
    if (placed.contains(address)) continue;
    if (found.at(address) != nullptr)
      topology.draining.emplace_back(look_at(address)).state = State::draining;
    if (report.streams.empty()) ++topology.idle_relays;
  }
  // An empty pool has no planner, and whatever plan it left is of the past.
  if (!has_pool) {
    topology.tiers.clear();
    topology.shortfall = shortfall_of_origin(found.subscribers, topology.origin.fanout);
  }
  return topology;
}

Topology read_topology(const EtcdOptions& etcd, const std::string& stream, const Log& log) {
  check_stream_name(stream);
  const Etcd::Snapshot snapshot =
      Etcd(etcd).read({keys::planner, keys::origins, keys::nodes, keys::plans + stream});
  Cluster cluster;
  std::optional<Plan> plan;
  std::optional<Address> planner;
  for (const auto& [key, entry] : snapshot.entries) {
    try {
      update(cluster, key, entry);
      if (key == keys::planner) planner = port::parse_endpoint(entry.value);
      if (key.starts_with(keys::plans)) plan = decode<Plan>(entry.value);
    } catch (const Error& error) {
      log(fmt::format("ignoring a malformed {} in etcd: {}", key, error.what()));
    }
  }
  if (!plan && !cluster.origins.contains(stream)) refuse_unannounced(stream);
  Topology topology = make_topology(stream, cluster, plan.value_or(Plan()));
  topology.planner = planner;
  return topology;
}

}  // namespace fanwire::cascade
