// fanwire demo: a feed goes through a DPDK port and an engine to subscribers in another process.
#include <absl/strings/escaping.h>
#include <fmt/core.h>
#include <sched.h>

#include <algorithm>
#include <map>

#include "cascade/demo.hpp"
#include "commands.hpp"
#include "demo/pass.hpp"
#include "escape.hpp"
#include "file_arguments.hpp"
#include "host/placement.hpp"
#include "output.hpp"
#include "port/capture_port.hpp"
#include "process.hpp"
#include "scratch_dir.hpp"

namespace fanwire::cli {
namespace demo {
namespace {

/// Everything, then the busiest key, a middling one, the rarest, and those asked for.
std::vector<std::string> choose_keys(const Recording& recording, std::vector<std::string> asked) {
  std::map<std::string_view, std::size_t> counts;
  for (const SentMessage& message : recording.messages) ++counts[message.key];
  counts.erase("");
  std::vector<std::pair<std::string_view, std::size_t>> ranked(counts.begin(), counts.end());
  std::ranges::stable_sort(ranked, std::greater(), [](const auto& entry) { return entry.second; });
  if (!ranked.empty()) {
    asked.insert(asked.begin(),
                 {std::string(ranked.front().first), std::string(ranked[ranked.size() / 2].first),
                  std::string(ranked.back().first)});
  }
  std::vector<std::string> keys{""};
  for (const std::string& key : asked) {
    if (std::ranges::find(keys, key) == keys.end()) keys.push_back(key);
  }
  return keys;
}

std::vector<Pass> choose_passes(const Recording& recording, bool one_cpu) {
  // On one CPU, each packet needs time for a switch to the subscribers and back.
  const TimeNs interval_ns = one_cpu ? 200'000 : 20'000;
  const auto in_a_second = static_cast<std::size_t>(1'000'000'000 / interval_ns);
  const Pass whole{"full-speed", recording.packets, recording.totals, recording.messages};
  const std::size_t packets = std::min(whole.packets.size(), in_a_second);
  const std::size_t messages = std::min(whole.totals[packets - 1], whole.messages.size());
  return {whole,
          {"paced", whole.packets.first(packets), whole.totals.first(packets),
           whole.messages.first(messages), interval_ns}};
}

bool has_one_cpu() {
  cpu_set_t cpus;
  return sched_getaffinity(0, sizeof cpus, &cpus) == 0 && CPU_COUNT(&cpus) == 1;
}

std::string label(const std::string& key) { return key.empty() ? "everything" : escape(key); }

std::string hex_digest(const Tally& tally) {
  return absl::BytesToHexString(
      {reinterpret_cast<const char*>(tally.digest.data()), tally.digest.size()});
}

/// Reports each difference between what was sent and what came of it.
bool matches(const Plan& plan, const Pass& pass, const Outcome& outcome) {
  bool same = outcome.journalled == pass.messages.size();
  if (!same) {
    report(fmt::format("{}: {} messages were sent, but {} were journalled", pass.stream,
                       pass.messages.size(), outcome.journalled));
  }
  for (std::size_t index = 0; index < plan.keys.size(); ++index) {
    const Tally& got = outcome.received.tallies[index];
    const Tally due = Collector::expected(pass.messages, plan.keys[index]);
    if (got == due) continue;
    same = false;
    report(fmt::format(
        "{}: the subscriber to {} got {} messages ({} out of place) with digest {}, but was sent "
        "{} with digest {}",
        pass.stream, label(plan.keys[index]), got.keyed + got.keyless, got.misplaced,
        hex_digest(got), due.keyed + due.keyless, hex_digest(due)));
  }
  return same;
}

void print_tallies(const Plan& plan, const Outcome& outcome) {
  constexpr std::string_view row = "{:<10} {:>8} {:>8} {:>8}  {}\n";
  print(fmt::format(row, "subscriber", "messages", "keyed", "keyless", "SHA-256"));
  for (std::size_t index = 0; index < plan.keys.size(); ++index) {
    const Tally& tally = outcome.received.tallies[index];
    print(fmt::format(row, label(plan.keys[index]), tally.keyed + tally.keyless, tally.keyed,
                      tally.keyless, hex_digest(tally)));
  }
}

void print_rate(const Pass& pass, const Outcome& outcome) {
  const auto micros =
      static_cast<double>(outcome.received.finished_at - outcome.departures.front()) / 1e3;
  print(fmt::format(
      "\nrate     {:.3g} M messages/s and {:.3g} M packets/s at full speed ({:.3g} ms in all)\n",
      static_cast<double>(pass.messages.size()) / micros,
      static_cast<double>(pass.packets.size()) / micros, micros / 1e3));
}

void print_latency(const Pass& pass, const Outcome& outcome) {
  std::vector<TimeNs> samples;
  for (std::size_t index = 0; index < outcome.departures.size(); ++index) {
    const TimeNs arrival = outcome.received.arrivals[index];
    if (arrival != 0) samples.push_back(arrival - outcome.departures[index]);
  }
  if (samples.empty()) return;
  std::ranges::sort(samples);
  const auto percentile = [&](std::size_t percent) {
    return samples[samples.size() * percent / 100];
  };
  print(fmt::format(
      "latency  p50 {} ns, p90 {} ns, p99 {} ns, over {} packets sent at least {} us apart,\n"
      "         from building a frame until a subscriber has the last message in it\n",
      percentile(50), percentile(90), percentile(99), samples.size(), pass.interval_ns / 1000));
}

Exit play(const Recording& recording, const Plan& plan) {
  const SubscriberProcess subscribers(plan);
  port::DpdkRingPair cable(plan.engine_cpu);
  print(fmt::format("path     DPDK ring port -> engine on CPU {} -> journal -> process {}{}\n\n",
                    plan.engine_cpu, subscribers.id(), plan.one_cpu ? ", on that same CPU" : ""));
  bool same = true;
  bool complete = recording.complete;
  for (const Pass& pass : plan.passes) {
    const Outcome outcome = run_pass(plan, pass, cable, subscribers);
    same = matches(plan, pass, outcome) && same;
    complete = complete && outcome.gaps == 0;
    if (pass.paced()) {
      print_latency(pass, outcome);
    } else {
      print_tallies(plan, outcome);
      print_rate(pass, outcome);
    }
  }
  print(same ? "check    ok: every subscriber got exactly what was sent for it, in order\n"
             : "check    FAILED: what was received differs from what was sent\n");
  if (!complete) report("the file itself lacks messages");
  return same && complete ? Exit::done : Exit::incomplete;
}

class Demo final : public Command {
 public:
  void declare(Options& options) override {
    options.text("FILE", file_, "A capture or an ITCH file (default: a synthetic ITCH day)");
    options.text("--key KEY", keys_, "Add a subscriber to this symbol");
    options.value("--filter BPF", filter_, port::parse_filter, "Pick the packets of a capture");
    options.flag("--cascade", cascade_,
                 "Instead, build a tree of relays on etcd, kill one and show the repair");
  }

  Exit run(const std::filesystem::path& /*dir*/) override {
    if (cascade_ && (file_ || !keys_.empty() || !filter_.empty())) {
      throw UsageError(
          "--cascade sends messages of its own, so it takes no FILE, --key or --filter");
    }
    if (cascade_) return run_cascade_demo();
    if (!file_ && !filter_.empty()) throw UsageError("--filter needs a FILE");
    if (file_) refuse_unused({}, filter_, std::array{std::filesystem::path(*file_)});
    const ScratchDir scratch;
    const Recording recording = file_ ? record(*file_, scratch.path()) : record_synthetic_day();
    print(fmt::format("feed     {}\n         {}{} messages in {} packets\n",
                      file_ ? escape(*file_) : "a synthetic ITCH 5.0 day (not market data)",
                      recording.shortened ? "its first " : "", recording.messages.size(),
                      recording.packets.size()));
    const bool one_cpu = has_one_cpu();
    return play(recording, {scratch.path(), choose_keys(recording, keys_),
                            choose_passes(recording, one_cpu), host::cpu_near({}), one_cpu});
  }

 private:
  [[nodiscard]] Recording record(const std::string& file, const std::filesystem::path& dir) const {
    // The demo stamps messages as they arrive, so for an ITCH file any date will do.
    return record_file({.paths = {file},
                        .dir = dir,
                        .date = "2020-01-02",
                        .filter = filter_,
                        .log = report,
                        .stop = stop_requested});
  }

  std::optional<std::string> file_;
  std::vector<std::string> keys_;
  std::string filter_;
  bool cascade_ = false;
};

}  // namespace
}  // namespace demo

std::unique_ptr<Command> make_demo() { return std::make_unique<demo::Demo>(); }

}  // namespace fanwire::cli
