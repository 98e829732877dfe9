// Where the machines put the datagrams that they make.
#pragma once

#include <memory>
#include <vector>

#include "link/protocol.hpp"
#include "port/port.hpp"

namespace fanwire::link {

/// Any number of machines on one thread can share one. Datagrams lie end to end, so a run to one
/// peer is a single buffer. It sends by itself only when it is full: call `send` after each turn.
class Outbox {
 public:
  /// The default is two of the kernel's largest segmented sends, at an MTU of 1500.
  explicit Outbox(port::Port& port, std::size_t datagrams_max = 88);

  /// Room for a datagram of up to the port's largest size, or null while the port takes no more.
  [[nodiscard]] std::byte* claim() {
    if (queued_.size() == datagrams_max_ && !send()) return nullptr;
    return bytes_.get() + used_;
  }
  void commit(std::size_t size, port::Endpoint destination) noexcept {
    queued_.push_back({{bytes_.get() + used_, size}, destination, source_});
    used_ += size;
  }

  /// See port::Outgoing::source. It holds for the datagrams that follow.
  void set_source(std::uint32_t address) noexcept { source_ = address; }

  /// False if the port left some, which wait for the next call.
  bool send();
  [[nodiscard]] bool empty() const noexcept { return queued_.empty(); }

 private:
  port::Port& port_;
  std::size_t datagrams_max_;
  std::unique_ptr<std::byte[]> bytes_;
  std::size_t used_ = 0;
  std::vector<port::Outgoing> queued_;
  std::size_t taken_ = 0;
  std::uint32_t source_ = 0;
};

}  // namespace fanwire::link
