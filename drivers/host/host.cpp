#include "host/host.hpp"

#include <deque>

#include "host/describe.hpp"
#include "host/hosted_stream.hpp"
#include "host/placement.hpp"
#include "host/port_monitor.hpp"

namespace fanwire::host {
namespace {

HostConfig complete(HostConfig config) {
  config = checked(std::move(config));
  EngineOptions& engine = config.engine;
  if (!engine.log) engine.log = log_to_standard_error;
  if (!config.network.nic.empty() && !engine.cpu) engine.cpu = cpu_near(config.network.nic);
  config.network.polling_cpu = engine.cpu;
  config.network.log = engine.log;
  return config;
}

std::deque<StreamPorts> open_ports(port::Network& network, const HostConfig& config) {
  std::deque<StreamPorts> ports;
  for (const StreamConfig& stream : config.streams) ports.emplace_back(network, stream);
  return ports;
}

}  // namespace

struct Host::Impl {
  explicit Impl(HostConfig given) : config(complete(std::move(given))) {}

  HostConfig config;
  // The ports come first, so that one that cannot be opened leaves no new stream behind.
  std::unique_ptr<port::Network> network = port::open_network(config.network);
  std::deque<StreamPorts> ports = open_ports(*network, config);
  Engine engine{config.engine};
  std::deque<HostedStream> streams;
  std::optional<PortMonitor> monitor;
};

Host::Host(HostConfig config) : impl_(std::make_unique<Impl>(std::move(config))) {
  Impl& self = *impl_;
  std::vector<PortMonitor::Watched> watched;
  for (const StreamConfig& stream : self.config.streams) {
    const StreamPorts& ports = self.ports[self.streams.size()];
    HostedStream& hosted = self.streams.emplace_back(self.engine, self.config, stream, ports);
    if (stream.uses_udp()) watched.push_back({&ports, &hosted.stream()});
  }
  if (!watched.empty()) self.monitor.emplace(*self.network, watched, self.config.engine);
}

Host::~Host() = default;

void Host::run() {
  Impl& self = *impl_;
  std::vector<Input*> inputs;
  for (const HostedStream& stream : self.streams) {
    inputs.insert(inputs.end(), stream.inputs().begin(), stream.inputs().end());
  }
  self.config.engine.log(describe(self.config));
  self.engine.run(inputs);
  self.monitor.reset();

  // One stream's failure must not cost another what it still holds.
  std::exception_ptr failure;
  for (HostedStream& stream : self.streams) {
    try {
      stream.finish();
    } catch (const Error&) {
      if (!failure) failure = std::current_exception();
    }
  }
  self.streams.clear();
  if (failure) std::rethrow_exception(failure);
  self.engine.close();
}

void Host::stop() noexcept { impl_->engine.stop(); }

}  // namespace fanwire::host
