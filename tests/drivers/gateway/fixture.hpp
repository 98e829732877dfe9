// A real engine and its gateway, on a simulated network.
#pragma once

#include <gmock/gmock.h>

#include <fstream>
#include <thread>

#include "fanwire/connect.hpp"
#include "fanwire/fanwire.hpp"
#include "gateway/gateway.hpp"
#include "port/simulated_port.hpp"
#include "scratch_dir.hpp"

namespace fanwire::gateway::testing {

using namespace std::chrono_literals;
using ::testing::HasSubstr;

inline constexpr const char* stream_name = "ticks";
inline constexpr port::Endpoint gateway_address{0xC0000201, 7400};
inline constexpr std::uint32_t key_count = 50;

inline std::string key_of(Sequence sequence) {
  return sequence % 997 == 0 ? "" : "k" + std::to_string(sequence * 7 % key_count);
}

/// Most are small, and a few take several datagrams.
inline std::string payload_of(Sequence sequence) {
  std::string payload = std::to_string(sequence);
  payload.resize(sequence % 499 == 0 ? 9000 : 8 + sequence % 60, static_cast<char>(sequence));
  return payload;
}

inline void publish(Stream& stream, std::size_t count) {
  Sequence next = stream.last_sequence() + 1;
  for (Batch batch = stream.batch(); count > 0; --count, ++next) {
    fanwire::check(batch.publish(key_of(next), payload_of(next)));
  }
}

/// What one subscription has been given.
struct Heard {
  void operator()(const Message& message) {
    sequences.push_back(message.sequence);
    if (message.key() != key_of(message.sequence) || message.text() != payload_of(message.sequence))
      ++wrong;
  }
  [[nodiscard]] std::ptrdiff_t count(Event::Kind kind) const {
    return std::ranges::count(events, kind, &Event::kind);
  }

  std::vector<Sequence> sequences;
  std::vector<Event> events;
  std::size_t wrong = 0;
};

/// Those from `first` to `last` that have one of the keys, or any if there are none.
inline std::vector<Sequence> matching(const std::vector<std::string>& keys, Sequence first,
                                      Sequence last) {
  std::vector<Sequence> sequences;
  for (Sequence sequence = first; sequence <= last; ++sequence) {
    const std::string key = key_of(sequence);
    if (keys.empty() || key.empty() || std::ranges::count(keys, key) != 0)
      sequences.push_back(sequence);
  }
  return sequences;
}

/// Subscriptions that share a poller, and so a port.
struct Audience {
  /// Returns its index in `heard`.
  std::size_t subscribe(SubscribeOptions options) {
    options.tag = heard.size();
    options.remote = remote;
    heard.emplace_back();
    subscriptions.push_back(poller.subscribe(stream_name, options));
    return options.tag;
  }
  std::size_t poll() {
    return poller.poll([&](const Message& message) { heard[message.tag](message); },
                       [&](const Event& event) { heard[event.tag].events.push_back(event); });
  }
  [[nodiscard]] bool live() const {
    return std::ranges::all_of(
        heard, [](const Heard& each) { return each.count(Event::Kind::caught_up) != 0; });
  }

  std::shared_ptr<Remote> remote;
  Poller poller{Wait::spin};
  std::vector<Subscription> subscriptions = {};
  std::vector<Heard> heard = {};
};

class GatewayTest : public ::testing::Test {
 protected:
  void open(GatewayOptions options = {}, const port::Faults& faults = {},
            const StreamOptions& journal = {.segment_bytes = segment_bytes_min}) {
    stream = &engine.open(stream_name, journal);
    options.dir = scratch.path();
    options.open = options.secret_file.empty();
    options.clock = [this] { return simulation.now(); };
    options.log = [](std::string_view) {};
    secret_file = options.secret_file;
    port.faults() = faults;
    gateway.emplace(port, options).add(*stream);
  }

  [[nodiscard]] std::filesystem::path write_secret() const {
    std::ofstream(scratch.path() / "secret") << "a secret that only tests use\n";
    return scratch.path() / "secret";
  }

  [[nodiscard]] port::Endpoint new_address() { return {0xC0000202, ++last_port_number}; }

  /// Each of its ports has the gateway's faults.
  [[nodiscard]] std::shared_ptr<Remote> remote() {
    const auto open_port = [this] {
      return std::make_unique<port::SimulatedPort>(simulation, new_address(), port.faults());
    };
    return connect({to_string(gateway_address)}, {.secret_file = secret_file,
                                                  .keep_trying = true,
                                                  .open_port = open_port,
                                                  .clock = [this] { return simulation.now(); }});
  }

  /// Runs the network until `step` returns true. It throws after a minute of real time.
  void run_until(const std::function<bool()>& step) {
    const auto deadline = std::chrono::steady_clock::now() + 60s;
    for (unsigned steps = 1; !step(); ++steps) {
      if (std::chrono::steady_clock::now() > deadline) throw Error("it never happened");
      gateway->poll();
      simulation.advance(200us);
      // The engine's threads and the gateway's helpers live in real time.
      if (steps % 16 == 0) std::this_thread::sleep_for(100us);
    }
  }

  [[nodiscard]] StreamStat stat() const { return read_stat(stream_name, scratch.path()); }

  ScratchDir scratch;
  std::filesystem::path secret_file;
  port::Simulation simulation{20'240'607};
  std::uint16_t last_port_number = 0;
  port::SimulatedPort port{simulation, gateway_address};
  Engine engine{{.dir = scratch.path(), .log = [](std::string_view) {}}};
  Stream* stream = nullptr;
  std::optional<Gateway> gateway;
};

}  // namespace fanwire::gateway::testing
