// A seeded network in memory, with a clock of its own, that loses, repeats, delays and reorders.
#pragma once

#include <chrono>
#include <map>
#include <random>
#include <vector>

#include "port/port.hpp"

namespace fanwire::port {

class SimulatedPort;

/// It must outlive its ports. The same seed and calls give the same arrivals.
class Simulation {
 public:
  explicit Simulation(std::uint64_t seed) : random_(seed) {}

  [[nodiscard]] std::chrono::nanoseconds now() const noexcept { return now_; }
  /// Time passes only by this.
  void advance(std::chrono::nanoseconds time) noexcept { now_ += time; }

 private:
  friend class SimulatedPort;

  std::mt19937_64 random_;
  std::chrono::nanoseconds now_ = std::chrono::hours(1);
  std::vector<SimulatedPort*> ports_;
};

/// What may befall each datagram on its way to each port that listens at its destination.
struct Faults {
  double loss = 0;         ///< A chance, from 0 to 1.
  double duplication = 0;  ///< The chance of a second copy, which has a delay of its own.
  std::chrono::nanoseconds delay = {};
  std::chrono::nanoseconds jitter = {};  ///< Up to this much more, so that datagrams overtake.
};

class SimulatedPort final : public Port {
 public:
  /// `faults` are those of what it sends.
  SimulatedPort(Simulation& simulation, Endpoint local, const Faults& faults = {});
  SimulatedPort(const SimulatedPort&) = delete;
  SimulatedPort& operator=(const SimulatedPort&) = delete;
  ~SimulatedPort() override;

  [[nodiscard]] Faults& faults() noexcept { return faults_; }

  std::span<const Datagram> receive() override;
  std::size_t send(std::span<const Outgoing> datagrams) override;
  [[nodiscard]] Endpoint local() const override { return local_; }
  /// `within` is the simulation's time until the next arrival.
  [[nodiscard]] Input::Wakeup wakeup() override;
  [[nodiscard]] PortCounters counters() override { return counters_; }

 private:
  struct InFlight {
    std::vector<std::byte> payload;
    Endpoint source;
  };

  [[nodiscard]] bool happens(double chance);

  Simulation& simulation_;
  Endpoint local_;
  Faults faults_;
  std::multimap<std::chrono::nanoseconds, InFlight> coming_;  // By time of arrival.
  std::vector<InFlight> arrived_;
  std::vector<Datagram> burst_;
  PortCounters counters_;
};

}  // namespace fanwire::port
