#include "host/host.hpp"

#include <fmt/core.h>

#include <cmath>

#include "feed/file_source.hpp"
#include "host/placement.hpp"
#include "host/port_input.hpp"
#include "host/port_monitor.hpp"
#include "port/dpdk_port.hpp"
#include "port/socket_port.hpp"

namespace fanwire::host {
namespace {

HostConfig complete(HostConfig config) {
  check(config);
  if (!config.engine.log) config.engine.log = log_to_standard_error;
  FeedConfig& feed = config.feed;
  if (!feed.nic.empty() && !config.engine.cpu) config.engine.cpu = cpu_near(feed.nic);
  if (feed.ip && feed.address && feed.address->address == 0) {
    feed.address->address = feed.ip->address;
  }
  return config;
}

std::unique_ptr<port::DpdkDevice> open_device(const HostConfig& config) {
  if (config.feed.nic.empty()) return nullptr;
  return std::make_unique<port::DpdkDevice>(config.feed.nic, config.engine.cpu);
}

std::unique_ptr<port::Port> open_port(const HostConfig& config, port::DpdkDevice* device) {
  const FeedConfig& feed = config.feed;
  if (device != nullptr) return std::make_unique<port::DpdkPort>(*device, feed.address);
  if (!feed.address) return nullptr;
  const port::SocketOptions options{*feed.address, feed.ip ? feed.ip->address : 0};
  auto socket = std::make_unique<port::SocketPort>(options);
  if (const std::size_t given = socket->buffer_bytes(); given < options.buffer_bytes) {
    config.engine.log(
        fmt::format("the socket's buffer is only {} KiB; for bursts, set net.core.rmem_max={}",
                    given >> 10, options.buffer_bytes));
  }
  return socket;
}

std::string describe_source(const FeedConfig& feed) {
  if (feed.live()) {
    return fmt::format("{} on {}", feed.address ? "udp://" + to_string(*feed.address) : "all UDP",
                       feed.nic.empty() ? "a kernel socket" : feed.nic);
  }
  const std::string files = feed.files.size() == 1 ? feed.files.front().string()
                                                   : fmt::format("{} files", feed.files.size());
  const double speed = feed.speed.value_or(1);
  if (std::isinf(speed)) return files + " at full speed";
  return fmt::format("{} at {}x the recorded pace", files, speed);
}

std::string describe(const HostConfig& config) {
  std::string text = "serving";
  for (const std::string& name : config.streams) text.append(" ").append(name);
  text += " in " + config.engine.dir.string();
  if (config.engine.cpu) text += fmt::format(" on CPU {}", *config.engine.cpu);
  if (config.feed.live() || !config.feed.files.empty()) {
    text += fmt::format("; {} takes {}", config.streams.front(), describe_source(config.feed));
  }
  return text;
}

feed::FileOptions file_options(const HostConfig& config) {
  const double speed = config.feed.speed.value_or(1);
  return {.paths = config.feed.files,
          .dir = config.engine.dir,
          .date = config.feed.date,
          .filter = config.feed.filter,
          .speed = std::isinf(speed) ? std::nullopt : std::optional(speed),
          .waits_for_room = true,
          .log = config.engine.log,
          .stop = config.give_up};
}

/// Plays files into the first stream, and logs their end.
class FileFeed final : public Input {
 public:
  FileFeed(Engine& engine, const HostConfig& config)
      : source_(engine, config.streams.front(), config.stream, file_options(config)),
        log_(config.engine.log) {}

  std::size_t poll() override {
    if (source_.done()) return 0;
    const std::size_t work = source_.poll();
    if (source_.done()) {
      const feed::FileReport report = source_.report();
      log_(fmt::format("the feed has ended after {} new messages{}; still serving",
                       report.totals.messages, report.complete ? "" : ", with some missing"));
    }
    return work;
  }

  Wakeup wakeup() override { return source_.wakeup(); }

 private:
  feed::FileSource source_;
  Log log_;
};

struct LiveFeed {
  LiveFeed(port::Port& port, Stream& stream, const EngineOptions& engine)
      : handler(stream, {.log = engine.log}),
        input(port, handler, stream),
        monitor(port, stream, engine) {}

  feed::FeedHandler handler;
  PortInput input;
  PortMonitor monitor;
};

}  // namespace

struct Host::Impl {
  explicit Impl(HostConfig given) : config(complete(std::move(given))) {}

  HostConfig config;
  // The port comes first, so that one that cannot be opened leaves no new stream behind.
  std::unique_ptr<port::DpdkDevice> device = open_device(config);
  std::unique_ptr<port::Port> port = open_port(config, device.get());
  Engine engine{config.engine};
  std::optional<LiveFeed> live;
  std::optional<FileFeed> files;
  std::vector<Input*> inputs;
};

Host::Host(HostConfig config) : impl_(std::make_unique<Impl>(std::move(config))) {
  Impl& self = *impl_;
  std::span<const std::string> unopened = self.config.streams;
  if (self.port) {
    Stream& stream = self.engine.open(unopened.front(), self.config.stream);
    self.inputs.push_back(&self.live.emplace(*self.port, stream, self.config.engine).input);
  } else if (!self.config.feed.files.empty()) {
    self.inputs.push_back(&self.files.emplace(self.engine, self.config));
  }
  unopened = unopened.subspan(self.inputs.size());
  for (const std::string& name : unopened) self.engine.open(name, self.config.stream);
}

Host::~Host() = default;

void Host::run() {
  Impl& self = *impl_;
  self.config.engine.log(describe(self.config));
  self.engine.run(self.inputs);
  if (self.live) self.live->handler.finish();
  self.live.reset();
  self.files.reset();
  self.engine.close();
}

void Host::stop() noexcept { impl_->engine.stop(); }

}  // namespace fanwire::host
