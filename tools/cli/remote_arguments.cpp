#include "remote_arguments.hpp"

#include <fmt/core.h>

#include "capi/route.hpp"
#include "host/addresses.hpp"
#include "output.hpp"

namespace fanwire::cli {

std::filesystem::path parse_secret_file(std::string_view text) {
  if (text.empty()) throw UsageError("the file's name is empty");
  return text;
}

std::string parse_device(std::string_view text) {
  if (text.empty()) throw UsageError("the device's name is empty");
  return std::string(text);
}

std::uint32_t parse_gateway(std::string_view text) {
  const std::uint32_t address = port::parse_address(text);
  if (address == 0) throw UsageError("0.0.0.0 is no router's address");
  return address;
}

std::string parse_peer(std::string_view text) {
  const port::Endpoint peer = host::resolve_listener(text);
  if (peer.multicast()) throw UsageError("that is a multicast group, not a host");
  return port::to_string(peer);
}

void declare_device(Options& options, port::NetworkOptions& network) {
  options.value("--nic DEVICE", network.nic, parse_device,
                "Carry all UDP through DPDK, on a PCI address or a virtual device");
  options.value("--ip ADDR/LEN", network.ip, port::parse_interface_address,
                "The NIC's own address");
  options.value("--gateway ADDR", network.gateway, parse_gateway,
                "The NIC's router, for hosts beyond its subnet");
  options.count("--vlan N", network.vlan, "The NIC sends and takes only frames with this tag");
}

void LinkArguments::declare(Options& options) {
  options.value("--secret-file FILE", secret_file_, parse_secret_file,
                "Holds the secret that the other host's serve was given");
  options.count("--mtu N", mtu_,
                "The path's MTU, if it is smaller than this host's, as in a tunnel");
  declare_device(options, network_);
}

void LinkArguments::refuse_without(std::string_view needed) const {
  const auto refuse_if = [&](bool given, std::string_view option) {
    if (given) throw UsageError(fmt::format("{} has no effect without {}", option, needed));
  };
  refuse_if(!secret_file_.empty(), "--secret-file");
  refuse_if(mtu_.has_value(), "--mtu");
  refuse_if(has_nic(), "--nic");
  refuse_if(network_.ip.has_value(), "--ip");
  refuse_if(network_.gateway != 0, "--gateway");
  refuse_if(network_.vlan.has_value(), "--vlan");
}

ConnectOptions LinkArguments::open() const {
  if (has_nic() != network_.ip.has_value()) {
    throw UsageError(has_nic() ? "--nic needs --ip, the address that answers come to"
                               : "--ip has no effect without --nic");
  }
  try {
    port::check(network_);
  } catch (const Error& error) {
    throw UsageError(error.what());
  }
  ConnectOptions options{.secret_file = secret_file_, .log = report};
  if (mtu_) options.mtu = *mtu_;
  if (has_nic()) {
    port::NetworkOptions network = network_;
    network.log = report;
    options.network = port::open_network(network);
  }
  return options;
}

void RemoteArguments::declare(Options& options) {
  options.value("--connect HOST:PORT", addresses_, parse_peer,
                "The stream is served there, by serve --listen (repeatable, for its other copies)");
  etcd_.declare(options, "The stream is in the cascade that this etcd holds");
  link_.declare(options);
}

std::shared_ptr<Remote> RemoteArguments::open(std::string_view stream, Node node) const {
  const std::optional<cascade::EtcdOptions> etcd = etcd_.get();
  if (etcd && !addresses_.empty()) throw UsageError("give --connect or --etcd, not both");
  if (!etcd && addresses_.empty()) {
    link_.refuse_without("--connect or --etcd");
    return nullptr;
  }
  const capi::Route route(addresses_, etcd.value_or(cascade::EtcdOptions()), link_.open());
  return node == Node::origin ? route.to_ask(stream) : route.to_subscribe(stream);
}

}  // namespace fanwire::cli
