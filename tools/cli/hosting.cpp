#include "hosting.hpp"

#include <fmt/core.h>
#include <systemd/sd-daemon.h>

#include "escape.hpp"
#include "host/addresses.hpp"
#include "host/host.hpp"
#include "lists.hpp"
#include "output.hpp"
#include "process.hpp"
#include "remote_arguments.hpp"

namespace fanwire::cli {
namespace {

/// Only its spelling says which kind it is: 5 is a count, 5m a time span, and 5M a size.
Retention::TrimTo parse_trim_to(std::string_view text) {
  Retention::TrimTo target;
  if (is_digits(text)) {
    target.count = parse_count(text);
  } else if (read_span(text)) {
    target.age = parse_span(text);
  } else if (text.find_first_of("KMGTBkmgtb") != std::string_view::npos) {
    target.bytes = parse_size(text);
  }
  if (target.count == 0 && target.age.count() == 0 && target.bytes == 0) {
    throw UsageError(fmt::format(
        "{} is not a size (5GiB), a count (5000) or a time span (5m) above 0", quote(text)));
  }
  return target;
}

/// A limit that lacks its unit would delete nearly all history, or guard no space.
std::uint64_t parse_limit_size(std::string_view text) {
  const std::uint64_t bytes = parse_size(text);
  if (bytes != 0 && bytes < std::uint64_t{1} << 20) {
    throw UsageError(fmt::format(
        "{} is only {} bytes; a limit is 1MiB at least, with a unit as in 10GiB, or 0 for none",
        quote(text), bytes));
  }
  return bytes;
}

unsigned parse_workers(std::string_view text) {
  return static_cast<unsigned>(parse_count(text, workers_max));
}

/// A target of another kind than the limits is allowed, but is as likely a slip in its spelling.
void explain_trim_to(const Retention& retain) {
  const Retention::TrimTo& target = retain.trim_to;
  if (target.count != 0 && retain.count == 0) {
    report(fmt::format("--trim-to is a count of {} messages; a size needs a unit", target.count));
  } else if (target.age.count() != 0 && retain.age.count() == 0) {
    report(fmt::format("--trim-to is a time span of {:g} minutes; a size is written as 5M or 5MiB",
                       std::chrono::duration<double, std::ratio<60>>(target.age).count()));
  }
}

}  // namespace

void Hosting::declare(Options& options, NodeArguments::Role role) {
  declare_engine(options);
  declare_network(options);
  declare_link(options);
  node_.declare(options, role);
  options.value("--metrics [HOST:]PORT", config_.metrics, host::resolve_listener,
                "Serve Prometheus metrics over HTTP (default host: loopback)");
}

void Hosting::declare_engine(Options& options) {
  options.count("--cpu N", config_.engine.cpu,
                "Pin the sequencer to this CPU (with --nic, by default one near the NIC)");
  add_cpu_list(options, "--worker-cpu N,...", config_.engine.worker_cpus,
               "Pin the workers to these CPUs, where they spin (see --workers)");
  options.choice<Idle>("--idle", config_.engine.idle,
                       {{"spin", Idle::spin}, {"adaptive", Idle::adaptive}},
                       "What to do with no work (default: spin with --cpu or --nic)");
}

void Hosting::declare_network(Options& options) {
  port::NetworkOptions& network = config_.network;
  declare_device(options, network);
  options.flag("--igmp-v2", network.igmp_v2, "The NIC joins with IGMPv2, for a switch without v3");
  options.flag("--no-verify-checksums", no_verify_checksums_,
               "The NIC takes frames whose IP or UDP checksum is wrong");
  options.flag("--no-nic-timestamps", no_nic_timestamps_,
               "Time messages by this host's clock, even if the NIC stamps them");
}

void Hosting::declare_link(Options& options) {
  host::LinkConfig& link = config_.link;
  options.value("--listen [HOST:]PORT", link.listen, host::resolve_listener,
                "Serve subscribers and relays on other hosts (default host: loopback)");
  options.value("--secret-file FILE", link.secret_file, parse_secret_file,
                "Authenticate and encrypt the link with this secret, from 'fanwire keygen'");
  options.flag("--open", link.open, "Listen beyond loopback with no secret, on a trusted network");
  options.count("--mtu N", link.mtu, "The MTU of the path from upstream, if less than this host's");
  options.count("--link-cpu N", link.cpu, "Serve other hosts from a thread that spins on this CPU");
}

Exit Hosting::run(const std::filesystem::path& dir) {
  config_.engine.dir = dir;
  config_.engine.log = report;
  config_.give_up = stop_requested;
  config_.network.verify_checksums = !no_verify_checksums_;
  config_.network.nic_timestamps = !no_nic_timestamps_;
  config_.cascade = node_.get();
  const auto has_workers = [](const host::StreamConfig& each) { return each.options.workers != 0; };
  if (!config_.engine.worker_cpus.empty() && config_.carried.workers == 0 &&
      std::ranges::none_of(config_.streams, has_workers)) {
    throw UsageError("--worker-cpu needs --workers");
  }
  try {
    config_ = host::checked(config_);
  } catch (const Error& error) {
    throw UsageError(error.what());
  }
  host::Host host(config_);
  for (const host::StreamConfig& stream : config_.streams) explain_trim_to(stream.options.retain);
  explain_trim_to(config_.carried.retain);
  const OnStopSignal on_stop([&host] { host.stop(); });
  sd_notify(0, "READY=1");
  host.run();
  return Exit::done;
}

void declare_journal(Options& options, StreamOptions& journal) {
  Retention& retain = journal.retain;
  options.value(
      "--workers N", journal.workers, parse_workers,
      "Threads that fan out in the sequencer's stead, each to a share of the subscribers");
  options.value("--segment-size SIZE", journal.segment_bytes, parse_segment_size,
                "The size of each journal file (default: 64MiB)");
  options.choice<Sync>("--sync", journal.sync,
                       {{"background", Sync::background}, {"always", Sync::always}},
                       "With always, deliver and acknowledge only what is on the disk");
  options.value(
      "--retain-bytes SIZE", retain.bytes, parse_limit_size,
      fmt::format("Delete the oldest journal files beyond this size (default: {})",
                  retain.bytes == 0 ? "keep all" : fmt::format("{}MiB", retain.bytes >> 20)));
  options.value("--retain-age SPAN", retain.age, parse_span,
                "Delete those that were journalled this long ago, as in 12h or 7d");
  options.count("--retain-count N", retain.count,
                "Delete those that the latest N messages do not need");
  options.value("--retain-free SIZE", retain.free_bytes, parse_limit_size,
                "Delete the oldest while the disk has less than this left");
  options.value("--trim-to SIZE|N|SPAN", retain.trim_to, parse_trim_to,
                "Once a limit is hit, delete down to this: 5M is a size, 5 a count, 5m minutes");
}

}  // namespace fanwire::cli
