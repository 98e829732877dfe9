// fanwire latency: measures this host, or the way to another and back.
#include <absl/strings/str_join.h>
#include <fmt/core.h>
#include <sched.h>

#include <cmath>

#include "base/error.hpp"
#include "commands.hpp"
#include "doctor/machine.hpp"
#include "escape.hpp"
#include "gateway/options.hpp"
#include "host/addresses.hpp"
#include "host/placement.hpp"
#include "latency/report.hpp"
#include "lists.hpp"
#include "output.hpp"
#include "process.hpp"
#include "remote_arguments.hpp"
#include "scratch_dir.hpp"

namespace fanwire::cli {
namespace latency {
namespace {

using namespace std::chrono_literals;

constexpr double rate_max = 100e6;
constexpr double messages_max = 4e9;  // They are numbered in 32 bits.
constexpr std::size_t runs_max = 200;

/// As in 50000, 50k, 1.5M or 1e6.
std::uint64_t parse_rate(const std::string& text) {
  const std::optional<Scaled> rate = read_scaled(text, 1000);
  if (!rate || !rate->unit.empty() || !(rate->value >= 1 && rate->value <= rate_max)) {
    throw UsageError(fmt::format(
        "{} is not a rate from 1 to 100M messages a second, such as 5000 or 100k", quote(text)));
  }
  return static_cast<std::uint64_t>(std::llround(rate->value));
}

std::uint64_t parse_payload_size(std::string_view text) {
  const std::uint64_t bytes = parse_size(text);
  if (bytes < payload_bytes_min || bytes > payload_bytes_max) {
    throw UsageError(
        fmt::format("{} is not from {} bytes to 1MiB", quote(text), payload_bytes_min));
  }
  return bytes;
}

std::uint64_t parse_subscribers(std::string_view text) {
  const std::uint64_t count = parse_count(text, subscribers_max);
  if (count == 0) throw UsageError("a run needs a subscriber");
  return count;
}

/// In the order given, without repeats.
template <class Value>
std::vector<Value> distinct_or(const std::vector<Value>& given, Value otherwise) {
  std::vector<Value> values;
  for (const Value value : given) {
    if (std::ranges::find(values, value) == values.end()) values.push_back(value);
  }
  return values.empty() ? std::vector{otherwise} : values;
}

/// The nearest that this process may use: on another core of the same node, if there is one.
unsigned partner_for(unsigned cpu, const doctor::Machine& machine) {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) base::fail_errno("give --cpu");
  const doctor::Cpus core = machine.whole_cores({cpu});
  const auto remoteness = [&](unsigned other) {
    return std::tuple(core.contains(other), machine.node_of(other) != machine.node_of(cpu),
                      std::max(cpu, other) - std::min(cpu, other));
  };
  doctor::Cpus others = machine.cpus();
  std::erase_if(others,
                [&](unsigned other) { return other == cpu || !CPU_ISSET(other, &allowed); });
  if (others.empty()) throw Error("this needs two CPUs, and the process may use only one");
  return std::ranges::min(others, {}, remoteness);
}

class Latency final : public Command {
 public:
  void declare(Options& options) override {
    add_list(options, "--rate N,...", rates_, parse_rate,
             "Messages a second, as in 10k,100k,1M (default: 100k, or 10k between hosts)");
    add_list(options, "--size SIZE,...", sizes_, parse_payload_size, "Payload sizes (default: 40)");
    add_list(options, "--subscribers N,...", subscribers_, parse_subscribers,
             "Subscriber counts (default: 1)");
    options.flag("--keyed", keyed_, "Each subscriber has its own key, instead of wanting all");
    options.value("--duration SPAN", duration_, parse_span, "Of each run (default: 3s)");
    options.value("--overdue SPAN", overdue_, parse_span,
                  "Give a run up once it is this far behind (default: 5s)");
    add_cpu_list(options, "--cpu N,...", cpus_,
                 "The publisher's CPU, and then the subscribers'; between hosts, one CPU");
    options.choice<Wait>("--wait", wait_, {{"spin", Wait::spin}, {"futex", Wait::futex}},
                         "How local subscribers wait (default: spin)");

    options.flag("--json", json_, "Print one JSON object instead of the table");
    options.text("--hgrm DIR", hgrm_dir_, "Write each run in HdrHistogram's percentile format");
    options.value("--plot FILE", plot_file_, parse_plot_file,
                  "Draw the runs with gnuplot, as .svg, .png or .pdf");

    options.value("--connect HOST:PORT", peer_, host::resolve_listener,
                  "Measure a round trip; this is the other host's --listen");
    options.value("--listen [HOST:]PORT", listen_, host::resolve_listener,
                  "This host's end. The next UDP port is used too, for the floor");
    options.flag("--echo", echo_, "Be the far end, until stopped");
    options.value("--patience SPAN", patience_, parse_span,
                  "How long to wait for the far end (default: 30s)");
    options.value("--secret-file FILE", end_.secret_file, parse_secret_file,
                  "Encrypt with the secret in this file");
    options.flag("--open", end_.open, "Listen beyond loopback with no secret");
    declare_device(options, end_.network);
  }

  Exit run(const std::filesystem::path& dir) override {
    check_usage();
    const std::vector<Load> loads = sweep();
    if (plot_file_) check_can_plot(*plot_file_);
    if (hgrm_dir_) make_folder(*hgrm_dir_);
    Report report = survey();
    make_folder(dir);
    const ScratchDir scratch(dir);
    if (echo_) {
      echo(scratch.path(), report.cpus.front(), end_);
      return Exit::done;
    }
    // However a sweep ends, the runs that it finished are worth having.
    try {
      measure(loads, scratch.path(), report);
    } catch (const Interrupted&) {
      cli::report(fmt::format("stopped after {} of {} runs", report.runs.size(), loads.size()));
    } catch (const Error&) {
      if (!report.runs.empty()) write(report);
      throw;
    }
    write(report);
    const auto carried = [](const Run& run) { return run.latency.has_value(); };
    return std::ranges::all_of(report.runs, carried) ? Exit::done : Exit::incomplete;
  }

 private:
  void write(const Report& report) const {
    if (hgrm_dir_) write_hgrm_files(report, *hgrm_dir_);
    if (json_) print(to_json(report));
    if (plot_file_) plot(report, *plot_file_);
  }

  static void make_folder(const std::filesystem::path& dir) {
    std::error_code error;
    create_directories(dir, error);
    if (error || access(dir.c_str(), W_OK) != 0) {
      throw base::SystemError("cannot write in " + dir.string(), error ? error.value() : errno);
    }
  }

  void check_usage() {
    const auto refuse_if = [](bool wrong, const char* reason) {
      if (wrong) throw UsageError(reason);
    };
    const port::NetworkOptions& network = end_.network;
    refuse_if(peer_.has_value() != listen_.has_value(),
              "a round trip needs both --listen and --connect, on each host");
    if (!peer_) {
      refuse_if(echo_ || patience_ || end_.open || !end_.secret_file.empty() || network.ip ||
                    !network.nic.empty() || network.gateway != 0 || network.vlan,
                "--echo and the network's options need --listen and --connect");
      if (cpus_.empty()) return;
      refuse_if(cpus_.size() == 1 || std::ranges::count(cpus_, cpus_.front()) > 1,
                "--cpu needs two CPUs at least: the publisher's own, and then the subscribers'");
      refuse_if(wait_ != Wait::futex && distinct_or(cpus_, 0U).size() < cpus_.size(),
                "threads that spin cannot share a CPU; give each its own, or --wait futex");
      return;
    }
    refuse_if(cpus_.size() > 1, "each end of a round trip runs on one CPU");
    refuse_if(wait_.has_value(), "--wait is for local subscribers; between hosts they spin");
    refuse_if(echo_ && (!rates_.empty() || !sizes_.empty() || !subscribers_.empty() || keyed_ ||
                        duration_ || overdue_ || json_ || hgrm_dir_ || plot_file_ || patience_),
              "the sweep and its outputs belong to the other host, not to --echo");
    refuse_if(network.ip && network.nic.empty(), "--ip has no effect without --nic");
    refuse_if(peer_->multicast(), "--connect names a multicast group, not a host");
    refuse_if(*peer_ == *listen_, "--connect must name the other end, not this one");
    for (const port::Endpoint address : {*peer_, *listen_}) {
      refuse_if(address.port == 0 || address.port == 65535, "ports must be from 1 to 65534");
    }
    // As in `serve`, a port alone means the NIC's address.
    if (!network.nic.empty() && network.ip && host::is_loopback(listen_->address)) {
      listen_->address = network.ip->address;
    }
    end_.listen = *listen_;
    end_.peer = *peer_;
    end_.patience = patience_.value_or(end_.patience);
    try {
      port::check(network);
      gateway::check({.secret_file = end_.secret_file, .open = end_.open}, end_.listen);
    } catch (const Error& error) {
      throw UsageError(error.what());
    }
  }

  [[nodiscard]] std::vector<Load> sweep() const {
    std::vector<Load> loads;
    for (const std::uint32_t subscribers : distinct_or(subscribers_, 1U)) {
      for (const std::size_t size : distinct_or<std::size_t>(sizes_, 40)) {
        for (const auto rate : distinct_or<std::uint64_t>(rates_, peer_ ? 10'000 : 100'000)) {
          const Load load{
              rate, size, subscribers, keyed_, duration_.value_or(3s), overdue_.value_or(5s)};
          if (load.messages() < 1 || load.messages() > messages_max) {
            throw UsageError(fmt::format(
                "at a rate of {}, --duration makes {:g} messages, and a run has 1 to 4 billion",
                rate, load.messages()));
          }
          if (loads.size() == runs_max) {
            throw UsageError(fmt::format("a sweep has {} runs at most", runs_max));
          }
          loads.push_back(load);
        }
      }
    }
    return loads;
  }

  [[nodiscard]] Report survey() const {
    const doctor::Machine machine("/");
    std::vector<unsigned> cpus = cpus_;
    if (cpus.empty()) {
      cpus = {host::cpu_near(end_.network.nic)};
      if (!peer_) cpus.push_back(partner_for(cpus.front(), machine));
    }
    if (!peer_ && machine.text(std::filesystem::path(doctor::clock_folder) /
                               "current_clocksource") != "tsc") {
      cli::report(
          "the clock source is not tsc, so the CPUs may disagree on the time: see the floor");
    }
    const std::string path =
        peer_ ? fmt::format("Round trip to {} {}, {}", port::to_string(*peer_),
                            end_.network.nic.empty() ? "on kernel sockets" : "through DPDK",
                            end_.secret_file.empty() ? "in the clear" : "encrypted")
              : fmt::format("One way from CPU {} to CPU {}, {}", cpus.front(),
                            absl::StrJoin(cpus.begin() + 1, cpus.end(), ","),
                            wait_ == Wait::futex ? "sleeping" : "spinning");
    return {.path = path + (keyed_ ? ", a key for each subscriber" : ""),
            .round_trip = peer_.has_value(),
            .cpus = cpus,
            .cpu_model = absl::StrJoin(machine.words_after("/proc/cpuinfo", "model name"), " "),
            .kernel = machine.text("/proc/sys/kernel/osrelease")};
  }

  void measure(const std::vector<Load>& loads, const std::filesystem::path& dir,
               Report& report) const {
    const std::unique_ptr<Rig> rig =
        peer_ ? make_link_rig(dir, report.cpus.front(), end_)
              : make_local_rig(dir, report.cpus, wait_.value_or(Wait::spin));
    const auto baseline = std::clamp<std::chrono::nanoseconds>(loads.front().duration, 10ms, 10s);
    report.jitter = measure_jitter(distinct_or(report.cpus, 0U), baseline);
    report.floor = rig->floor(baseline);
    if (!json_) print(table_head(report));
    for (const Load& load : loads) {
      const std::uint64_t floor_p50_ns = rig->floor(20ms).at(50);
      const Run& run = report.runs.emplace_back(Run{load, rig->run(load), floor_p50_ns});
      if (!json_) print(table_row(run));
      if (run.latency) continue;
      cli::report(fmt::format("overloaded at --rate {} --size {} --subscribers {}", load.rate,
                              load.payload_bytes, load.subscribers));
    }
  }

  std::vector<std::uint64_t> rates_;
  std::vector<std::size_t> sizes_;
  std::vector<std::uint32_t> subscribers_;
  bool keyed_ = false;
  std::optional<std::chrono::nanoseconds> duration_;
  std::optional<std::chrono::nanoseconds> overdue_;
  std::vector<unsigned> cpus_;
  std::optional<Wait> wait_;
  bool json_ = false;
  std::optional<std::filesystem::path> hgrm_dir_;
  std::optional<std::filesystem::path> plot_file_;
  std::optional<port::Endpoint> peer_;
  std::optional<port::Endpoint> listen_;
  bool echo_ = false;
  std::optional<std::chrono::nanoseconds> patience_;
  LinkEnd end_;
};

}  // namespace
}  // namespace latency

std::unique_ptr<Command> make_latency() { return std::make_unique<latency::Latency>(); }

}  // namespace fanwire::cli
