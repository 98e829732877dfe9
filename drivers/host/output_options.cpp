#include "host/output_options.hpp"

#include "host/placement.hpp"
#include "port/interfaces.hpp"

namespace fanwire::host {
namespace {

out::RequestOptions request_options(const OutputConfig& config, const StreamPorts& ports) {
  out::RequestOptions options{.port = ports.mold_requests.get(), .allowed = config.mold_allow};
  if (options.allowed.empty()) {
    // A socket that listens on every interface is on each one's subnet.
    const bool is_on_all = config.mold_requests->address == 0 && !ports.network.subnet_of(0);
    options.allowed = is_on_all ? port::interface_addresses()
                                : out::default_allowed(ports.network, *options.port);
  }
  options.answers_per_second = config.mold_request_rate.value_or(options.answers_per_second);
  return options;
}

}  // namespace

out::SoupOptions soup_options(const OutputConfig& config) {
  out::SoupOptions options{.listen = *config.soup, .credentials = config.soup_credentials};
  options.clients_max = config.soup_clients.value_or(options.clients_max);
  return options;
}

out::OutputOptions output_options(const StreamConfig& stream, const HostConfig& host,
                                  const StreamPorts& ports) {
  const OutputConfig& config = stream.out;
  out::OutputOptions options;
  if (config.mold) options.mold = {.port = ports.mold.get(), .destination = *config.mold};
  if (config.mold_requests) options.requests = request_options(config, ports);
  if (config.soup) options.soup = soup_options(config);
  options.ports_are_polled = !host.network.nic.empty() && config.uses_udp();
  options.has_feed = stream.feed.exists();
  options.dir = host.engine.dir;
  options.place_thread = placer(host.engine.cpu);
  return options;
}

}  // namespace fanwire::host
