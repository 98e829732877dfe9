// Payloads from nothing to the limit, by each way in and out. Every byte is checked.
#include <netinet/in.h>

#include <random>

#include "fanwire/connect.hpp"
#include "gateway/gateway.hpp"
#include "harness/resident.hpp"
#include "harness/settings.hpp"
#include "port/network.hpp"
#include "scale/scale.hpp"
#include "systems/fanwire.hpp"

namespace fanwire::bench {
namespace {

enum class Way : std::uint8_t { embedded, publisher, remote };

/// Each message is a different stretch of the same random bytes.
class Payloads {
 public:
  explicit Payloads(std::size_t size) : size_(size), pool_(size + starts) {
    std::mt19937 random(1);
    std::ranges::generate(pool_, [&] { return static_cast<std::byte>(random()); });
    constexpr std::size_t round_bytes = std::size_t{128} << 20;
    count = std::max(3U, scaled(round_bytes / (size + 64)));
  }

  [[nodiscard]] Bytes operator[](std::uint64_t index) const {
    return Bytes(pool_).subspan(index % starts, size_);
  }
  template <class Target>
  void publish_to(Target& target) const {
    for (std::uint32_t index = 0; index < count; ++index) {
      check(target.publish(std::string_view("key"), (*this)[index]));
    }
  }

  std::uint32_t count;

 private:
  static constexpr std::size_t starts = 4093;

  std::size_t size_;
  std::vector<std::byte> pool_;
};

struct Meeting {
  Stage stage;
  Signal subscribed;
  port::Endpoint gateway;
};

Figures host_payloads(const Payloads& payloads, Way way, const std::filesystem::path& dir,
                      Meeting& meeting) {
  Engine engine({.dir = dir});
  Stream& stream = engine.open(stream_name, {.accept_publishers = way == Way::publisher});
  const auto network = port::open_socket_network();
  const auto port = network->open_sender({.local = {INADDR_LOOPBACK, 0}, .bulk = true});
  std::optional<gateway::Gateway> gateway;
  if (way == Way::remote) {
    gateway.emplace(*port, gateway::GatewayOptions{.dir = dir}).add(stream);
    gateway->start();
    meeting.gateway = gateway->address();
  }
  settle();
  meeting.stage.opened.raise();
  if (way == Way::publisher) {
    run_until(meeting.stage.done, engine);
  } else {
    meeting.subscribed.wait();
    payloads.publish_to(stream);
    meeting.stage.done.wait();
  }
  return {{"bytes", static_cast<double>(resident_bytes())}};
}

Figures read_payloads(const Payloads& payloads, Way way, const std::filesystem::path& dir,
                      Meeting& meeting) {
  meeting.stage.opened.wait();
  SubscribeOptions options{
      .keys = {"key"}, .until = Position::sequence(payloads.count), .dir = dir};
  if (way == Way::remote) options.remote = connect({to_string(meeting.gateway)});
  Subscriber subscriber(stream_name, options);
  await_caught_up(subscriber, 1);
  std::uint64_t count = 0;
  const double ns = ns_of([&] {
    meeting.subscribed.raise();
    subscriber.run([&](const Message& message) {
      if (as_text(message.payload) != as_text(payloads[count]) || message.sequence != ++count) {
        throw Error("message " + std::to_string(message.sequence) + " is wrong");
      }
    });
  });
  require_count(count, payloads.count);
  meeting.stage.done.raise();
  return {{"message_ns", ns / payloads.count}};
}

Figures run_payloads(std::uint32_t size, Way way) {
  const Payloads payloads(size);
  const Shared<Meeting> meeting;
  Round round;
  round.start("engine", [&] { return host_payloads(payloads, way, round.dir(), *meeting); });
  round.start("subscriber", [&] { return read_payloads(payloads, way, round.dir(), *meeting); });
  if (way == Way::publisher) {
    round.start("publisher", [&]() -> Figures {
      meeting->stage.opened.wait();
      Publisher publisher(stream_name, {.dir = round.dir()});
      meeting->subscribed.wait();
      payloads.publish_to(publisher);
      check(publisher.flush());
      return {};
    });
  }
  return round.finish();
}

}  // namespace

void add_payload_cases(Catalog& catalog) {
  const auto add = [&](const std::string& name, Way way) {
    add_sizes(catalog, "payload-" + name, {0, 100, 1024, 10'240, 104'857, payload_bytes_max},
              [way](std::uint32_t size) { return run_payloads(size, way); });
  };
  add("embedded", Way::embedded);
  add("publisher", Way::publisher);
  add("remote", Way::remote);
}

}  // namespace fanwire::bench
