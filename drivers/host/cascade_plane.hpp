// Does what the cascade asks of this host.
#pragma once

#include "cascade/data_plane.hpp"
#include "host/hosted_relay.hpp"

namespace fanwire::host {

class CascadePlane final : public cascade::DataPlane {
 public:
  /// The host must have a gateway. Both must outlive it.
  CascadePlane(const Surroundings& host, port::Network& network) : host_(host), network_(network) {}

  void carry(const std::string& stream, const std::vector<cascade::Address>& upstreams) override;
  void repoint(const std::string& stream, const std::vector<cascade::Address>& upstreams,
               bool move) override;
  void drop(const std::string& stream) override;
  void move_subscribers(const std::string& stream,
                        const std::vector<cascade::Address>& to) override;
  [[nodiscard]] cascade::Figures figures(const std::string& stream) override;
  void set_counter(const std::string& stream, std::string_view name, std::uint64_t value) override;

 private:
  /// A NIC's ports are opened and closed by the thread that polls it.
  struct ClosePorts {
    Engine* engine;
    void operator()(StreamPorts* ports) const;
  };
  struct Carried {
    std::unique_ptr<StreamPorts, ClosePorts> ports;
    std::unique_ptr<HostedRelay> relay;
  };
  struct Volume {
    Sequence last = 0;
    std::uint64_t bytes = 0;
  };

  [[nodiscard]] std::uint64_t bytes_up_to(const std::string& stream, Sequence last);

  const Surroundings& host_;
  port::Network& network_;
  std::map<std::string, Carried> carried_;
  std::map<std::string, Volume> volumes_;
};

}  // namespace fanwire::host
