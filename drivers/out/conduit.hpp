// Gives an output's thread the use of a port, which may belong to another thread.
#pragma once

#include "out/clock.hpp"
#include "out/datagram_queue.hpp"
#include "port/worker.hpp"

namespace fanwire::out {

using port::Bell;
using port::Worker;

/// Datagrams pass through a queue each way. If the port is `polled`, its owner carries them in
/// `poll`; otherwise the worker does.
class Conduit final : public Input {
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
    if (!polled_) carry_in();
    const std::span<const port::Outgoing> burst = incoming_.front();
    for (const port::Outgoing& datagram : burst) take(datagram.payload, datagram.destination);
    incoming_.pop(burst.size());
    return burst.size();
  }
  /// Sleeps until there may be something to receive, or as Worker::sleep does.
  void await_datagram(Instant deadline);

  // For the owner of a polled port.

  std::size_t poll() override;
  [[nodiscard]] Wakeup wakeup() override;

 private:
  std::size_t carry_in();
  std::size_t carry_out();
  template <class Condition>
  void sleep_unless(const Condition& holds, Instant deadline);

  port::Port& port_;
  const bool polled_;
  const bool listens_;
  Worker& worker_;
  Counter& unsent_;
  Bell owner_bell_;
  DatagramQueue outgoing_;
  DatagramQueue incoming_;
  alignas(128) std::size_t unflushed_ = 0;
  alignas(128) std::uint32_t polls_to_skip_ = 0;
  alignas(128) std::atomic<bool> worker_sleeps_{false};
  alignas(128) std::atomic<bool> owner_sleeps_{false};
};

}  // namespace fanwire::out
