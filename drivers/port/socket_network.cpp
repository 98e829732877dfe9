#include <fmt/core.h>

#include "port/interfaces.hpp"
#include "port/network.hpp"
#include "port/socket_port.hpp"

namespace fanwire::port {
namespace {

class SocketNetwork final : public Network {
 public:
  explicit SocketNetwork(const NetworkOptions& options)
      : interface_address_(options.ip ? options.ip->address : 0), log_(options.log) {}

  std::unique_ptr<Port> open_line(const LineOptions& line) override {
    check(line);
    const SocketOptions options{
        .destination = {or_own(line.destination.address), line.destination.port},
        .interface_address = interface_address_,
        .source = line.source};
    auto port = std::make_unique<SocketPort>(options);
    if (const std::size_t given = port->buffer_bytes(); given < options.buffer_bytes && log_) {
      log_(fmt::format("the socket's buffer is only {} KiB; for bursts, set net.core.rmem_max={}",
                       given >> 10, options.buffer_bytes));
    }
    return port;
  }

  std::unique_ptr<Port> open_sender(const SenderOptions& sender) override {
    constexpr std::size_t answer_buffer_bytes = std::size_t{8} << 20;
    check(sender);
    return std::make_unique<SocketPort>(SocketOptions{.destination = sender.local,
                                                      .interface_address = interface_address_,
                                                      .buffer_bytes = answer_buffer_bytes,
                                                      .multicast_ttl = sender.multicast_ttl,
                                                      .bulk = sender.bulk});
  }

  [[nodiscard]] std::optional<InterfaceAddress> subnet_of(std::uint32_t address) const override {
    for (const InterfaceAddress& own : interface_addresses()) {
      if (own.address == or_own(address)) return own;
    }
    return std::nullopt;
  }

 private:
  [[nodiscard]] std::uint32_t or_own(std::uint32_t address) const noexcept {
    return address != 0 ? address : interface_address_;
  }

  std::uint32_t interface_address_;
  Log log_;
};

}  // namespace

std::unique_ptr<Network> open_socket_network(const NetworkOptions& options) {
  return std::make_unique<SocketNetwork>(options);
}

}  // namespace fanwire::port
