// fanwire serve: hosts streams, with their feeds and outputs, until it is stopped.
#include <fmt/core.h>

#include "commands.hpp"
#include "credentials_file.hpp"
#include "escape.hpp"
#include "host/addresses.hpp"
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

std::uint32_t parse_gateway(std::string_view text) {
  const std::uint32_t address = port::parse_address(text);
  if (address == 0) throw UsageError("0.0.0.0 is no router's address");
  return address;
}

class Serve final : public Command {
 public:
  void declare(Options& options) override {
    options.streams([this](std::string_view name) {
      stream_.name = parse_stream_name(name);
      stream_.options.accept_publishers = true;
      config_.streams.push_back(std::exchange(stream_, {}));
    });
    declare_engine(options);
    declare_network(options);
    options.set_scope(Scope::each_stream);
    declare_journal(options);
    options.set_scope(Scope::first_stream);
    declare_feed(options);
    declare_outputs(options);
  }

  Exit run(const std::filesystem::path& dir) override {
    config_.engine.dir = dir;
    config_.engine.log = report;
    config_.give_up = stop_requested;
    config_.network.verify_checksums = !no_verify_checksums_;
    config_.network.nic_timestamps = !no_nic_timestamps_;
    try {
      config_ = host::checked(config_);
    } catch (const Error& error) {
      throw UsageError(error.what());
    }
    host::Host host(config_);
    for (const host::StreamConfig& stream : config_.streams) explain_trim_to(stream.options.retain);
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

  void declare_network(Options& options) {
    port::NetworkOptions& network = config_.network;
    options.value("--nic DEVICE", network.nic, parse_device,
                  "Carry all UDP through DPDK, on a PCI address or a virtual device");
    options.value("--ip ADDR/LEN", network.ip, port::parse_interface_address,
                  "The NIC's own address; on sockets, the interface for multicast");
    options.value("--gateway ADDR", network.gateway, parse_gateway,
                  "The NIC's router, for hosts beyond its subnet");
    options.count("--vlan N", network.vlan, "The NIC sends and takes only frames with this tag");
    options.flag("--igmp-v2", network.igmp_v2,
                 "The NIC joins with IGMPv2, for a switch without v3");
    options.flag("--no-verify-checksums", no_verify_checksums_,
                 "The NIC takes frames whose IP or UDP checksum is wrong");
    options.flag("--no-nic-timestamps", no_nic_timestamps_,
                 "Time messages by this host's clock, even if the NIC stamps them");
  }

  void declare_journal(Options& options) {
    Retention& retain = stream_.options.retain;
    options.value("--segment-size SIZE", stream_.options.segment_bytes, parse_segment_size,
                  "The size of each journal file (default: 64MiB)");
    options.choice<Sync>("--sync", stream_.options.sync,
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
    host::FeedConfig& feed = stream_.feed;
    options
        .add(
            "--feed SOURCE", [&feed](std::string_view text) { host::add_source(feed, text); },
            "For the first stream: udp://[SOURCE@]ADDR:PORT (twice for lines A and B), "
            "soup://HOST:PORT, or captures and ITCH files")
        .repeatable();
    options.value("--feed-request HOST:PORT", feed.request, host::resolve,
                  "The MoldUDP64 server to ask for what no line brought");
    options.value("--feed-credentials FILE", feed.credentials, read_login,
                  "Holds USERNAME:PASSWORD for soup://");
    options.value("--reorder-wait SPAN", feed.reorder_wait, parse_span,
                  "How long a hole waits for the other line (default: 10ms)");
    options.value("--request-wait SPAN", feed.request_wait, parse_span,
                  "How long a request waits for its answer (default: 50ms)");
    options.count("--request-tries N", feed.request_tries,
                  "Unanswered requests before a hole becomes a gap (default: 10)");
    options.value("--session-wait SPAN", feed.session_wait, parse_span,
                  "How long a session must be silent before another replaces it (default: 1.5s)");
    options.value("--silence-wait SPAN", feed.silence_wait, parse_span,
                  "Log a line that is silent for this long (default: 3s)");
    options.value("--speed X|max", feed.speed, parse_speed,
                  "Play files at X times the recorded pace (default: 1)");
    options.value("--filter BPF", feed.filter, port::parse_filter,
                  "Pick the packets of a capture file");
    options.text("--date YYYY-MM-DD", feed.date, "Date an ITCH file whose name does not");
  }

  void declare_outputs(Options& options) {
    host::OutputConfig& out = stream_.out;
    options.value("--mold-out ADDR:PORT", out.mold, host::resolve,
                  "Send the first stream as MoldUDP64, to a group or a host");
    options.count("--mold-ttl N", out.mold_ttl, "The multicast TTL (default: 1, the subnet)");
    options.value("--mold-requests [HOST:]PORT", out.mold_requests, host::resolve_listener,
                  "Answer MoldUDP64 requests from the journal (default host: loopback)");
    options.value("--mold-allow NET/LEN", out.mold_allow, port::parse_interface_address,
                  "Answer only these (repeatable; default: loopback and the port's subnet)");
    options.count("--mold-request-rate N", out.mold_request_rate,
                  "The most answers a second to one address (default: 10000)");
    options.value("--soup [HOST:]PORT", out.soup, host::resolve_listener,
                  "Serve the first stream as SoupBinTCP (default host: loopback)");
    options.add(
        "--soup-credentials FILE",
        [&out](std::string_view path) { out.soup_credentials = read_logins(path); },
        "Lines of USERNAME:PASSWORD that may log in; needed beyond loopback");
    options.count("--soup-clients N", out.soup_clients, "The most clients at once (default: 256)");
  }

  host::HostConfig config_;
  host::StreamConfig stream_;  // The one whose options are being taken.
  bool no_verify_checksums_ = false;
  bool no_nic_timestamps_ = false;
};

}  // namespace

std::unique_ptr<Command> make_serve() { return std::make_unique<Serve>(); }

}  // namespace fanwire::cli
