#include "cascade/topology_text.hpp"

#include <absl/strings/str_join.h>
#include <fmt/core.h>

namespace fanwire::cli {
namespace {

using cascade::Address;
using cascade::Topology;
using Node = Topology::Node;

constexpr std::string_view row = "{:<{}}  {:>11}  {:>6}  {:>7}  {:>5}  {:>7}  {}\n";

/// Draws each node under its planned parent.
class Tree {
 public:
  explicit Tree(const Topology& topology) : width_(21 + 3 * topology.tiers.size()) {
    for (const auto& tier : topology.tiers) {
      for (const Node& node : tier) children_[node.parent.value_or(Address())].push_back(&node);
    }
    text_ = fmt::format(row, "node", width_, "subscribers", "relays", "fan-out", "load", "lag",
                        "state");
    // The first tier is the origin's even if that has just moved to another address.
    add_row(topology.origin, "");
    if (!topology.tiers.empty()) add_children(*topology.tiers[0][0].parent, "");
    for (const Node& node : topology.draining) add_row(node, "");
  }

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  void add_children(Address parent, const std::string& indent) {
    for (const Node* child : children_[parent]) {
      const bool last = child == children_[parent].back();
      add_row(*child, indent + (last ? "`- " : "|- "));
      add_children(child->address, indent + (last ? "   " : "|  "));
    }
  }

  void add_row(const Node& node, const std::string& branch) {
    std::string state(describe(node.state));
    if (node.upstream && node.upstream != node.parent)
      state += ", fed by " + to_string(*node.upstream);
    text_ +=
        fmt::format(row, branch + to_string(node.address), width_, node.subscribers, node.relays,
                    node.fanout, fmt::format("{:.0f}%", node.load * 100), node.lag, state);
  }

  std::size_t width_;
  std::map<Address, std::vector<const Node*>> children_;
  std::string text_;
};

std::string graphviz_of(const Node& node) {
  const std::string name = to_string(node.address);
  const bool well = node.state == Node::State::live;
  std::string text =
      fmt::format(R"(  "{0}" [label="{0}\n{1} subscribers, load {2:.0f}%\nlag {3}, {4}"{5}];)"
                  "\n",
                  name, node.subscribers, node.load * 100, node.lag, describe(node.state),
                  well ? "" : ", color=red");
  if (node.upstream) text += fmt::format("  \"{}\" -> \"{}\";\n", to_string(*node.upstream), name);
  if (node.parent && node.parent != node.upstream) {
    text += fmt::format("  \"{}\" -> \"{}\" [style=dashed];\n", to_string(*node.parent), name);
  }
  return text;
}

}  // namespace

std::string to_text(const std::string& stream, const Topology& topology) {
  std::vector<std::size_t> sizes;
  sizes.reserve(topology.tiers.size());
  for (const auto& tier : topology.tiers) sizes.push_back(tier.size());
  std::string text = fmt::format(
      "stream   {}, at sequence {}, with {} subscribers\ntiers    {}\npool     {} idle, planner "
      "{}\n",
      stream, topology.origin.last_sequence, topology.subscribers,
      sizes.empty() ? "none" : absl::StrJoin(sizes, ", "), topology.idle_relays,
      topology.planner ? to_string(*topology.planner) : "none");
  if (topology.shortfall.relays != 0)
    text += fmt::format("warning  {}\n", describe(topology.shortfall));
  return text + '\n' + Tree(topology).text();
}

std::string to_graphviz(const std::string& stream, const Topology& topology) {
  std::string text = fmt::format("digraph \"{}\" {{\n  node [shape=box];\n", stream);
  if (topology.shortfall.relays != 0)
    text += fmt::format("  label=\"{}\";\n", describe(topology.shortfall));
  text += graphviz_of(topology.origin);
  for (const auto& tier : topology.tiers) {
    for (const Node& node : tier) text += graphviz_of(node);
  }
  for (const Node& node : topology.draining) text += graphviz_of(node);
  return text + "}\n";
}

}  // namespace fanwire::cli
