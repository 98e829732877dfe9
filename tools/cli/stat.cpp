// fanwire stat: what a running engine knows of a stream.
#include <fmt/core.h>

#include <algorithm>

#include "commands.hpp"
#include "escape.hpp"
#include "fanwire/inspect.hpp"
#include "json_line.hpp"
#include "output.hpp"
#include "remote_arguments.hpp"
#include "stream_access.hpp"

namespace fanwire::cli {
namespace {

std::string to_json(const StreamStat& stat) {
  Json subscribers = Json::array();
  for (const SubscriberStat& entry : stat.subscribers) {
    subscribers.push_back({{"name", entry.name},
                           {"pid", entry.pid != 0 ? Json(entry.pid) : Json()},
                           {"state", entry.state},
                           {"lag", entry.lag},
                           {"keys", entry.keys},
                           {"prefixes", entry.prefixes},
                           {"fallbacks", entry.fallbacks},
                           {"pinned_bytes", entry.pinned_bytes},
                           {"address", text_or_null(entry.address)},
                           {"counters", entry.counters}});
  }
  const Json object{{"last_seq", stat.last_seq},
                    {"durable_seq", stat.durable_seq},
                    {"stalled", text_or_null(stat.stalled)},
                    {"keys", stat.keys},
                    {"publishers", stat.publishers},
                    {"subscribers", std::move(subscribers)},
                    {"counters", stat.counters}};
  return json_line(object);
}

std::string to_text(const StreamStat& stat) {
  std::vector<std::pair<std::string, std::uint64_t>> figures{
      {"last sequence", stat.last_seq},
      {"durable sequence", stat.durable_seq},
      {"keys", stat.keys},
      {"publishers", stat.publishers},
      {"subscribers", stat.subscribers.size()}};
  for (const auto& [name, value] : stat.counters) figures.emplace_back(escape(name), value);
  std::size_t width = 0;
  for (const auto& figure : figures) width = std::max(width, figure.first.size());

  std::string text;
  if (!stat.stalled.empty()) {
    text += fmt::format("{:{}}  {}\n", "stalled", width, escape_controls(stat.stalled));
  }
  for (const auto& [name, value] : figures) text += fmt::format("{:{}}  {}\n", name, width, value);
  if (stat.subscribers.empty()) return text;

  constexpr std::string_view row = "{:>12}  {:6}  {:>8}  {:>8}  {:>9}  {:>8}  {}\n";
  text += '\n' + fmt::format(row, "LAG", "STATE", "KEYS", "PREFIXES", "FALLBACKS", "PID", "NAME");
  for (const SubscriberStat& entry : stat.subscribers) {
    text += fmt::format(row, entry.lag, escape(entry.state), entry.keys, entry.prefixes,
                        entry.fallbacks, entry.pid != 0 ? std::to_string(entry.pid) : "-",
                        escape(entry.name));
  }
  for (const SubscriberStat& entry : stat.subscribers) {
    if (entry.address.empty()) continue;
    text += fmt::format("{} is at {}:", quote(entry.name), escape(entry.address));
    for (const auto& [name, value] : entry.counters)
      text += fmt::format(" {}={}", escape(name), value);
    text += '\n';
  }
  for (const SubscriberStat& entry : stat.subscribers) {
    if (entry.pinned_bytes == 0) continue;
    text += fmt::format("{} (PID {}) pins {} bytes of deleted journal files\n", quote(entry.name),
                        entry.pid, entry.pinned_bytes);
  }
  return text;
}

class Stat final : public Command {
 public:
  void declare(Options& options) override {
    options.stream(stream_);
    options.flag("--json", json_, "Print one JSON object");
    remote_.declare(options);
  }

  Exit run(const std::filesystem::path& dir) override {
    const StreamAccess stream{stream_, dir, remote_.open(stream_, RemoteArguments::Node::origin)};
    StreamStat stat = stream.stat();
    std::ranges::stable_sort(stat.subscribers, std::greater{}, &SubscriberStat::lag);
    print(json_ ? to_json(stat) : to_text(stat));
    return Exit::done;
  }

 private:
  std::string stream_;
  RemoteArguments remote_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> make_stat() { return std::make_unique<Stat>(); }

}  // namespace fanwire::cli
