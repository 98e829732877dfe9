// fanwire topology: a stream's tree of relays, with load and lag.
#include <cmath>

#include "cascade/commands.hpp"
#include "cascade/etcd_arguments.hpp"
#include "cascade/topology_text.hpp"
#include "json_line.hpp"
#include "output.hpp"

namespace fanwire::cli {
namespace {

using cascade::Topology;

Json to_json(const std::optional<cascade::Address>& address) {
  return address ? Json(to_string(*address)) : Json();
}

Json to_json(const Topology::Node& node) {
  return {{"address", to_string(node.address)},
          {"upstream", to_json(node.upstream)},
          {"subscribers", node.subscribers},
          {"lag", node.lag},
          {"parent", to_json(node.parent)},
          {"relays", node.relays},
          {"fanout", node.fanout},
          {"load", std::round(node.load * 1000) / 1000},
          {"last_seq", node.last_sequence},
          {"state", describe(node.state)}};
}

Json to_json(const std::vector<Topology::Node>& nodes) {
  Json list = Json::array();
  for (const Topology::Node& node : nodes) list.push_back(to_json(node));
  return list;
}

Json to_json(const Topology& topology) {
  Json tiers = Json::array();
  for (const auto& tier : topology.tiers) tiers.push_back(to_json(tier));
  return {
      {"tiers", std::move(tiers)},
      {"origin", to_json(topology.origin)},
      {"draining", to_json(topology.draining)},
      {"subscribers", topology.subscribers},
      {"bytes_per_second", topology.bytes_per_second},
      {"planner", to_json(topology.planner)},
      {"idle_relays", topology.idle_relays},
      {"shortfall",
       {{"relays", topology.shortfall.relays}, {"subscribers", topology.shortfall.subscribers}}}};
}

class TopologyCommand final : public Command {
 public:
  void declare(Options& options) override {
    options.stream(stream_);
    etcd_.declare(options, "The etcd that holds the cascade (repeatable, or with commas)")
        .required();
    options.flag("--json", json_, "Print one JSON object");
    options.flag("--dot", dot_, "Print a graph for Graphviz");
  }

  Exit run(const std::filesystem::path& /*dir*/) override {
    if (json_ && dot_) throw UsageError("give --json or --dot, not both");
    const Topology topology = cascade::read_topology(*etcd_.get(), stream_, report);
    print(json_  ? json_line(to_json(topology))
          : dot_ ? to_graphviz(stream_, topology)
                 : to_text(stream_, topology));
    return Exit::done;
  }

 private:
  std::string stream_;
  EtcdArguments etcd_;
  bool json_ = false;
  bool dot_ = false;
};

}  // namespace

std::unique_ptr<Command> make_topology() { return std::make_unique<TopologyCommand>(); }

}  // namespace fanwire::cli
