// fanwire serve: hosts streams, and takes a feed into the first, until it is stopped.
#include <fmt/core.h>

#include "commands.hpp"
#include "escape.hpp"
#include "host/host.hpp"
#include "output.hpp"
#include "port/capture_port.hpp"
#include "process.hpp"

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

/// An unset shell variable must not select kernel sockets.
std::string parse_device(std::string_view text) {
  if (text.empty()) throw UsageError("the device's name is empty");
  return std::string(text);
}

class Serve final : public Command {
 public:
  void declare(Options& options) override {
    options.stream(config_.streams);
    options.accept_config_file();
    declare_engine(options);
    declare_journal(options);
    declare_feed(options);
  }

  Exit run(const std::filesystem::path& dir) override {
    config_.engine.dir = dir;
    config_.engine.log = report;
    config_.give_up = stop_requested;
    config_.stream.accept_publishers = true;
    try {
      host::check(config_);
    } catch (const Error& error) {
      throw UsageError(error.what());
    }
    host::Host host(config_);
    explain_trim_to(config_.stream.retain);
    const OnStopSignal on_stop([&host] { host.stop(); });
    host.run();
    return Exit::done;
  }

 private:
  void declare_engine(Options& options) {
    options.count("--cpu N", config_.engine.cpu,
                  "Pin the sequencer to this CPU (with --nic, by default one near the NIC)");
    options.choice<Idle>("--idle", config_.engine.idle,
                         {{"spin", Idle::spin}, {"adaptive", Idle::adaptive}},
                         "What to do with no work (default: spin with --cpu or --nic)");
  }

  void declare_journal(Options& options) {
    Retention& retain = config_.stream.retain;
    options.value("--segment-size SIZE", config_.stream.segment_bytes, parse_segment_size,
                  "The size of each journal file (default: 64MiB)");
    options.choice<Sync>("--sync", config_.stream.sync,
                         {{"background", Sync::background}, {"always", Sync::always}},
                         "With always, deliver and acknowledge only what is on the disk");
    options.value("--retain-bytes SIZE", retain.bytes, parse_size,
                  "Delete the oldest journal files beyond this size (default: keep all)");
    options.value("--retain-age SPAN", retain.age, parse_span,
                  "Delete those that were journalled this long ago, as in 12h or 7d");
    options.count("--retain-count N", retain.count,
                  "Delete those that the latest N messages do not need");
    options.value("--retain-free SIZE", retain.free_bytes, parse_size,
                  "Delete the oldest while the disk has less than this left");
    options.value("--trim-to SIZE|N|SPAN", retain.trim_to, parse_trim_to,
                  "Once a limit is hit, delete down to this: 5M is a size, 5 a count, 5m minutes");
  }

  void declare_feed(Options& options) {
    host::FeedConfig& feed = config_.feed;
    options
        .add(
            "--feed SOURCE", [&feed](std::string_view text) { host::add_source(feed, text); },
            "udp://ADDR:PORT, or captures and ITCH files, for the first stream")
        .repeatable();
    options.value("--nic DEVICE", feed.nic, parse_device,
                  "Receive through DPDK, on a PCI address or a virtual device");
    options.value("--ip ADDR/LEN", feed.ip, port::parse_interface_address,
                  "The port's own address; on sockets, where to join the group");
    options.value("--speed X|max", feed.speed, parse_speed,
                  "Play files at X times the recorded pace (default: 1)");
    options.value("--filter BPF", feed.filter, port::parse_filter,
                  "Pick the packets of a capture file");
    options.text("--date YYYY-MM-DD", feed.date, "Date an ITCH file whose name does not");
  }

  host::HostConfig config_;
};

}  // namespace

std::unique_ptr<Command> make_serve() { return std::make_unique<Serve>(); }

}  // namespace fanwire::cli
