// Gives an output's thread the use of a port, which may belong to another thread.
#pragma once

#include "out/clock.hpp"
#include "port/ferry.hpp"

namespace fanwire::out {

using port::Bell;
using port::DatagramQueue;
using port::Worker;

/// Datagrams pass through a queue each way. If the port is `polled`, its owner carries them by
/// polling the ferry; otherwise the worker does.
class Conduit {
 public:
  /// Unless it `listens`, what arrives is dropped. `unsent` shows PortCounters::unsent.
  Conduit(port::Port& port, bool polled, bool listens, Worker& worker, Counter& unsent);

  // For the worker. Its waits throw Worker::Stopped.

  /// Where to build the next datagram. It waits for room.
  [[nodiscard]] std::byte* slot();
  /// It goes with the rest of its burst, or at `flush`.
  void push(std::size_t size, port::Endpoint destination);
  void flush();
  /// Waits until the port has taken everything.
  void drain();

  /// Calls `take(payload, source)` for a burst, and says how many there were.
  template <class Take>
  std::size_t receive(const Take& take) {
    if (!polled_) ferry_.carry_in();
    const std::span<const port::Outgoing> burst = ferry_.incoming().front();
    for (const port::Outgoing& datagram : burst) take(datagram.payload, datagram.destination);
    ferry_.incoming().pop(burst.size());
    return burst.size();
  }
  /// Sleeps until there may be something to receive, or as Worker::sleep does.
  void await_datagram(Instant deadline);

  /// For the owner of a polled port.
  [[nodiscard]] port::Ferry& ferry() noexcept { return ferry_; }

 private:
  template <class Condition>
  void sleep_unless(const Condition& holds, port::Ferry::News news, Instant deadline);

  port::Port& port_;
  const bool polled_;
  Worker& worker_;
  std::size_t unflushed_ = 0;
  port::Ferry ferry_;
};

}  // namespace fanwire::out
