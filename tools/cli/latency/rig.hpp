// The paths that `latency` measures.
#pragma once

#include <chrono>
#include <memory>
#include <optional>

#include "fanwire/subscriber.hpp"
#include "latency/histogram.hpp"
#include "port/network.hpp"

namespace fanwire::cli::latency {

inline constexpr std::size_t payload_bytes_min = 16;

/// One run of a sweep.
struct Load {
  std::uint64_t rate;  ///< Messages a second.
  std::size_t payload_bytes;
  std::uint32_t subscribers;
  bool keyed;  ///< Each message is for one subscriber, and not for all.
  std::chrono::nanoseconds duration;
  std::chrono::nanoseconds overdue = {};  ///< It is given up this far behind its schedule.

  /// Those that are timed.
  [[nodiscard]] double messages() const {
    return static_cast<double>(rate) * std::chrono::duration<double>(duration).count();
  }
};

/// SIGINT or SIGTERM has come.
class Interrupted : public std::exception {};

/// The calls throw Error or Interrupted.
class Rig {
 public:
  virtual ~Rig() = default;

  /// The same path with no fanwire on it. Empty if it cannot be measured.
  [[nodiscard]] virtual Histogram floor(std::chrono::nanoseconds duration) = 0;
  /// Nothing if the path cannot carry the load, since the slowest messages would be left out.
  [[nodiscard]] virtual std::optional<Histogram> run(const Load& load) = 0;
};

/// How late threads that do nothing else are for a schedule, on these CPUs at once.
[[nodiscard]] Histogram measure_jitter(const std::vector<unsigned>& cpus,
                                       std::chrono::nanoseconds duration);

/// One way. The first CPU publishes, and the others share the subscribers. `dir` is the rig's own.
[[nodiscard]] std::unique_ptr<Rig> make_local_rig(const std::filesystem::path& dir,
                                                  const std::vector<unsigned>& cpus, Wait wait);

/// One end of a round trip. Each also uses the UDP port after its own, for the floor.
struct LinkEnd {
  port::NetworkOptions network = {};
  port::Endpoint listen = {};
  port::Endpoint peer = {};
  std::filesystem::path secret_file = {};
  bool open = false;
  std::chrono::nanoseconds patience = std::chrono::seconds(30);  ///< For the echo to answer.
};

/// There and back, through a host that runs `echo`.
[[nodiscard]] std::unique_ptr<Rig> make_link_rig(const std::filesystem::path& dir, unsigned cpu,
                                                 const LinkEnd& end);
/// Publishes again whatever its peer publishes, until a stop signal.
void echo(const std::filesystem::path& dir, unsigned cpu, const LinkEnd& end);

}  // namespace fanwire::cli::latency
