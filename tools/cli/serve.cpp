// fanwire serve: hosts streams, and takes a feed into the first, until it is stopped.
#include <absl/strings/numbers.h>
#include <fmt/core.h>

#include <cmath>

#include "commands.hpp"
#include "escape.hpp"
#include "host/host.hpp"
#include "output.hpp"
#include "port/capture_port.hpp"
#include "process.hpp"

namespace fanwire::cli {
namespace {

double parse_speed(std::string_view text) {
  if (text == "max") return std::numeric_limits<double>::infinity();
  const std::size_t digits = text.size() - (text.ends_with('x') ? 1 : 0);
  double speed = 0;
  if (!absl::SimpleAtod({text.data(), digits}, &speed) || !std::isfinite(speed) || speed <= 0) {
    throw UsageError(fmt::format("{} is neither max nor a number above 0", quote(text)));
  }
  return speed;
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
    options.value("--segment-size SIZE", config_.stream.segment_bytes, parse_segment_size,
                  "The size of each journal file (default: 64MiB)");
    options.value("--retain-bytes SIZE", config_.stream.retain.bytes, parse_size,
                  "Delete the oldest journal files beyond this size (default: keep all)");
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
