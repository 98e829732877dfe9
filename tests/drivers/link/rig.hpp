// The two machines on a simulated network, driven only by their packets and deadlines.
#pragma once

#include <gmock/gmock.h>

#include <set>
#include <unordered_map>

#include "journal.hpp"
#include "link/receiver.hpp"
#include "port/simulated_port.hpp"

namespace fanwire::link::test {

using namespace std::chrono_literals;

inline constexpr port::Endpoint server_address{0x0A00'0001, 7000};
inline constexpr port::Endpoint client_address{0x0A00'0002, 40'000};

/// One direction: a bottleneck, and then the simulated port's faults.
class Path final : public port::Port {
 public:
  Path(port::Simulation& simulation, port::Endpoint local)
      : simulation_(simulation), port_(simulation, local) {}

  std::span<const port::Datagram> receive() override { return port_.receive(); }
  std::size_t send(std::span<const port::Outgoing> datagrams) override;
  Input::Wakeup wakeup() override { return port_.wakeup(); }
  port::PortCounters counters() override { return port_.counters(); }

  port::Faults faults;
  double bytes_per_second = 0;  ///< 0 for no bottleneck.
  Duration buffer = {};         ///< The longest wait at the bottleneck.
  /// When it is next idle. Paths that share this share the bottleneck.
  std::shared_ptr<Instant> free_at = std::make_shared<Instant>();
  std::size_t takes_at_once = ~std::size_t{0};
  std::function<bool(Bytes)> drops;  ///< Sees every datagram.

  std::uint64_t offered_bytes = 0;
  std::uint64_t overflowed_bytes = 0;
  Duration last_wait = {};

 private:
  port::Simulation& simulation_;
  port::SimulatedPort port_;
};

/// Stands for a gateway with one receiver. A stream has `history` messages when the rig starts, and
/// then one more each `live_interval`, up to `count`.
struct Server {
  Server(Path& path, std::uint64_t seed) : port(path), out(path), random(seed) {}

  void turn(Instant now);
  [[nodiscard]] Instant deadline(Instant now) const;
  [[nodiscard]] Sequence published_end(Instant now) const;

  Journal journal;
  std::uint64_t history = 1000;
  std::uint64_t count = 1000;
  Duration live_interval = 1ms;
  bool finishes = true;
  std::size_t burst_max = 200;
  std::optional<Secret> secret;
  SenderOptions options;
  /// If set, it takes the place of serving the stream.
  std::function<void(const Ask&, Instant)> on_ask;

  Path& port;
  Outbox out;
  std::mt19937_64 random;
  Instant started{};
  std::optional<Acceptor> acceptor;
  std::unique_ptr<Sender> sender;

 private:
  void take(const Ask& ask, Instant now);
  void serve(Instant now);

  std::optional<std::set<std::string, std::less<>>> keys_;  // Empty for everything.
  Sequence next_ = 0;
  bool live_ = false;
};

/// Stands for a subscriber. It checks each message, and each that it is not sent, as it goes.
struct Client {
  Client(Path& path, const Journal& expected) : port(path), out(path), journal(expected) {}

  void turn(Instant now);
  [[nodiscard]] Instant deadline(Instant now) const;
  /// Wanted keys become unwanted, and others wanted.
  void toggle(const std::string& key);

  void on_key(KeyId key, std::string_view text) {
    names_[key] = text;
    ++key_texts;
  }
  void on_message(Sequence sequence, TimeNs time, KeyId key, Bytes payload);
  void on_notice(Notice&& notice);

  ReceiverOptions options;
  std::optional<std::set<std::string, std::less<>>> keys;  ///< Empty for everything.
  std::optional<Ask> first_ask;                            ///< In place of a subscription.
  bool reconnects = false;
  Instant paused_until{};

  Path& port;
  Outbox out;
  const Journal& journal;
  std::uint64_t seed = 0;
  std::unique_ptr<Receiver> receiver;

  Sequence next = 0;
  std::uint64_t messages = 0;
  std::uint64_t key_texts = 0;
  std::uint64_t connections = 0;
  std::uint64_t faults = 0;  ///< Anything lost, repeated, changed or out of its place.
  bool caught_up = false;
  std::function<void(const Notice&)> watch;
  std::optional<End> end;

 private:
  void pass_to(Sequence sequence);
  [[nodiscard]] bool wants(Sequence sequence) const;

  std::unordered_map<KeyId, std::string> names_;
  std::optional<KeyChange> change_;
};

struct Rig {
  explicit Rig(std::uint64_t seed = 1);

  [[nodiscard]] Instant now() const { return simulation.now(); }
  void set_faults(const port::Faults& faults) { down.faults = up.faults = faults; }
  void share_secret() { server.secret = client.options.secret = Key::from("a synthetic secret"); }

  /// Stops early once the client has an End. Returns the time that it took.
  Duration run(Duration time = 600s);
  /// Whether the whole stream arrived, exactly.
  [[nodiscard]] testing::AssertionResult delivered() const;

  port::Simulation simulation;
  Path down{simulation, server_address};
  Path up{simulation, client_address};
  Server server;
  Client client{up, server.journal};
};

}  // namespace fanwire::link::test
