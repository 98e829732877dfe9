#include "host/host.hpp"

#include <absl/cleanup/cleanup.h>
#include <deque>

#include "fanwire/folders.hpp"
#include "host/cascade_plane.hpp"
#include "host/describe.hpp"
#include "host/hosted_stream.hpp"
#include "host/link_options.hpp"
#include "host/placement.hpp"
#include "host/port_monitor.hpp"
#include "metrics/server.hpp"
#include "port/lent_port.hpp"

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

std::deque<TentativeStream> tentative_streams(const HostConfig& config) {
  std::deque<TentativeStream> streams;
  for (const StreamConfig& stream : config.streams)
    streams.emplace_back(stream.name, config.engine.dir);
  return streams;
}

std::deque<StreamPorts> open_ports(port::Network& network, const HostConfig& config) {
  std::deque<StreamPorts> ports;
  for (const StreamConfig& stream : config.streams) ports.emplace_back(network, stream);
  return ports;
}

std::unique_ptr<port::Port> open_link_port(port::Network& network, const LinkConfig& link) {
  return link.listen ? network.open_sender({.local = *link.listen, .bulk = true}) : nullptr;
}

/// The sequencer polls a device, so a gateway on another thread only borrows its port.
std::unique_ptr<port::LentPort> lend_if_polled(port::Port* port, const HostConfig& config) {
  const bool lends =
      port != nullptr && !config.network.nic.empty() && gateway_has_own_thread(config);
  return lends ? std::make_unique<port::LentPort>(*port) : nullptr;
}

}  // namespace

struct Host::Impl {
  explicit Impl(HostConfig given) : config(complete(std::move(given))) {}

  void join_cascade();
  void serve_metrics();
  void open_streams();
  void watch_ports();
  void leave_cascade(std::span<Input* const> inputs);
  void close();

  HostConfig config;
  std::deque<TentativeStream> tentative = tentative_streams(config);  // Until it serves.
  // Ports and etcd come first, so that their refusal is quick and touches no journal.
  std::unique_ptr<port::Network> network = port::open_network(config.network);
  std::unique_ptr<port::Port> link_port = open_link_port(*network, config.link);
  std::unique_ptr<port::LentPort> lent_port = lend_if_polled(link_port.get(), config);
  std::deque<StreamPorts> ports = open_ports(*network, config);
  Engine engine{config.engine};
  std::unique_ptr<gateway::Gateway> gateway =
      link_port ? std::make_unique<gateway::Gateway>(lent_port ? *lent_port : *link_port,
                                                     gateway_options(config))
                : nullptr;
  Roster roster;
  Surroundings surroundings{config, engine, roster, gateway.get()};
  std::deque<HostedStream> streams;
  std::deque<HostedRelay> relays;
  std::optional<CascadePlane> plane;
  std::optional<cascade::Node> node;
  std::optional<metrics::Server> metrics;
  std::optional<PortMonitor> monitor;
};

void Host::Impl::join_cascade() {
  cascade::NodeOptions options = *config.cascade;
  for (const StreamConfig& stream : config.streams) options.origins.push_back(stream.name);
  if (options.address.port == 0) options.address = gateway->address();
  options.dir = config.engine.dir;
  options.log = config.engine.log;
  node.emplace(std::move(options), plane.emplace(surroundings, *network));
}

void Host::Impl::serve_metrics() {
  metrics::ServerOptions options{.listen = *config.metrics, .dir = config.engine.dir};
  options.streams = [this] {
    // A relay that has never reached its upstream has no stream open, and must show as down.
    std::vector<std::string> names = roster.names();
    for (const StreamConfig& stream : config.streams) {
      if (std::ranges::find(names, stream.name) == names.end()) names.push_back(stream.name);
    }
    return names;
  };
  if (node) options.node_counters = [this] { return node->counters(); };
  options.place_threads = placer(config.engine.cpu);
  config.metrics = metrics.emplace(std::move(options)).address();
}

void Host::Impl::open_streams() {
  for (std::size_t index = 0; index < config.streams.size(); ++index) {
    const StreamConfig& stream = config.streams[index];
    if (stream.is_relayed()) {
      relays.emplace_back(surroundings, stream, ports[index]);
    } else {
      streams.emplace_back(surroundings, stream, ports[index]);
    }
  }
}

void Host::Impl::watch_ports() {
  const port::Port* any = link_port.get();
  for (const StreamPorts& each : ports) any = any != nullptr ? any : each.any();
  if (any != nullptr) monitor.emplace(*network, *any, roster, config.engine);
}

// A relay of the pool goes on forwarding until others have taken over its subscribers.
void Host::Impl::leave_cascade(std::span<Input* const> inputs) {
  std::thread leaving = engine.start_thread("fw-leave", [this] {
    node->leave();
    engine.stop();
  });
  const absl::Cleanup join = [&] { leaving.join(); };
  engine.run(inputs);
}

void Host::Impl::close() {
  monitor.reset();
  metrics.reset();
  node.reset();
  plane.reset();
  if (lent_port) gateway->stop();  // Nothing carries its datagrams now, so this thread takes over.

  // One stream's failure must not cost another what it still holds.
  std::exception_ptr failure;
  const auto finish_each = [&](auto& all) {
    for (auto& each : all) {
      try {
        each.finish();
      } catch (const Error&) {
        if (!failure) failure = std::current_exception();
      }
    }
    all.clear();
  };
  finish_each(streams);
  finish_each(relays);
  gateway.reset();
  if (failure) std::rethrow_exception(failure);
  engine.close();
}

Host::Host(HostConfig config) : impl_(std::make_unique<Impl>(std::move(config))) {
  Impl& self = *impl_;
  if (self.gateway) self.config.link.listen = self.gateway->address();
  if (self.config.cascade) self.join_cascade();
  if (self.config.metrics) self.serve_metrics();
  self.open_streams();
  self.watch_ports();
}

Host::~Host() = default;

void Host::run() {
  Impl& self = *impl_;
  std::vector<Input*> inputs;
  for (const HostedStream& stream : self.streams) {
    inputs.insert(inputs.end(), stream.inputs().begin(), stream.inputs().end());
  }
  if (self.gateway && gateway_has_own_thread(self.config)) {
    if (self.lent_port) inputs.push_back(&self.lent_port->lend());
    self.gateway->start(self.config.link.cpu);
  } else if (self.gateway) {
    inputs.push_back(self.gateway.get());
  }
  if (self.node) self.node->start();
  for (TentativeStream& stream : self.tentative) stream.keep();
  self.config.engine.log(describe(self.config));
  self.engine.run(inputs);
  if (self.node && self.streams.empty()) self.leave_cascade(inputs);
  self.close();
}

void Host::stop() noexcept { impl_->engine.stop(); }

}  // namespace fanwire::host
