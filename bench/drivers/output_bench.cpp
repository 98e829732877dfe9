// A synthetic ITCH day, journalled as a feed's, leaves through each output. The floor is the same
// port or socket, sending the same bytes from memory, where they are packed beforehand.
#include <arpa/inet.h>

#include "cases.hpp"
#include "feed/feed_handler.hpp"
#include "feed/mold.hpp"
#include "feed/synthetic_itch.hpp"
#include "harness/settings.hpp"
#include "out/outputs.hpp"
#include "port/dpdk_network.hpp"
#include "systems/fanwire.hpp"

namespace fanwire::bench {
namespace {

namespace mold = feed::mold;
namespace soup = feed::soup;

constexpr std::string_view session = "SYNTHETIC";
constexpr std::size_t packet_bytes_max = 1472;

/// The day's MoldUDP64 packets, as full as the output makes them.
struct Day {
  explicit Day(const Plan& plan)
      : synthetic{.symbols = key_count, .messages = plan.messages},
        packets(feed::mold_packets(synthetic, feed::MoldPacker(session, 1, packet_bytes_max))) {}

  feed::SyntheticDay synthetic;
  std::vector<feed::PacketBytes> packets;
};

void pin_sender() { pin_thread(cpus().publisher); }

/// An engine whose outputs run on the publisher's CPU.
class Served {
 public:
  Served(const Scene& scene, out::OutputOptions options)
      : engine_(pinned_engine(scene.round.dir())),
        stream_(engine_.open(stream_name, stream_options(scene.plan))),
        handler_(stream_),
        outputs_(stream_, complete(std::move(options), scene)) {}

  void journal(std::span<const feed::PacketBytes> packets) {
    for (const feed::PacketBytes& packet : packets) {
      const port::Datagram datagram{packet, {}, {}};
      handler_.on_datagrams({&datagram, 1});
    }
  }
  [[nodiscard]] out::Outputs& outputs() noexcept { return outputs_; }

 private:
  static out::OutputOptions complete(out::OutputOptions options, const Scene& scene) {
    options.has_feed = true;
    options.dir = scene.round.dir();
    options.place_thread = pin_sender;
    return options;
  }

  Engine engine_;
  Stream& stream_;
  feed::FeedHandler handler_;
  out::Outputs outputs_;
};

/// Compares every byte that arrives with what should.
class Comparison {
 public:
  explicit Comparison(std::vector<std::byte> expected)
      : expected_(std::move(expected)), rest_(expected_) {}

  [[nodiscard]] Bytes all() const noexcept { return expected_; }
  [[nodiscard]] bool done() const noexcept { return rest_.empty(); }
  [[nodiscard]] std::size_t left() const noexcept { return rest_.size(); }
  void take(Bytes bytes) {
    if (bytes.size() > rest_.size() || std::memcmp(bytes.data(), rest_.data(), bytes.size()) != 0) {
      throw Error("the output sent other bytes than the day's");
    }
    rest_ = rest_.subspan(bytes.size());
  }

 private:
  std::vector<std::byte> expected_;
  Bytes rest_;
};

class MoldReceiver {
 public:
  explicit MoldReceiver(const Day& day) : blocks_(blocks_of(day)) {}

  [[nodiscard]] bool done() const noexcept { return blocks_.done(); }
  void poll(port::Port& port) {
    for (const port::Datagram& datagram : port.receive()) {
      const mold::Header header = mold::read_header(datagram.payload.data());
      if (header.number != next_) throw Error("a packet is lost or out of order");
      next_ += header.count;
      blocks_.take(datagram.payload.subspan(mold::header_bytes));
    }
  }

 private:
  static std::vector<std::byte> blocks_of(const Day& day) {
    std::vector<std::byte> blocks;
    for (const feed::PacketBytes& packet : day.packets) {
      blocks.insert(blocks.end(), packet.begin() + mold::header_bytes, packet.end());
    }
    return blocks;
  }

  Comparison blocks_;
  std::uint64_t next_ = 1;
};

class BareMoldSender {
 public:
  BareMoldSender(const Day& day, port::Endpoint destination) {
    for (const feed::PacketBytes& packet : day.packets) all_.push_back({packet, destination});
    rest_ = all_;
  }

  void send_burst(port::Port& port) {
    if (rest_.empty()) return;
    rest_ = rest_.subspan(port.send(rest_.first(std::min(rest_.size(), port::burst_max))));
  }
  /// On a thread of its own, once `go` is raised.
  [[nodiscard]] std::jthread send_all(port::Port& port, const Signal& go) {
    return std::jthread([this, &port, &go] {
      pin_sender();
      go.wait();
      while (!rest_.empty()) send_burst(port);
    });
  }

 private:
  std::vector<port::Outgoing> all_;
  std::span<const port::Outgoing> rest_;
};

/// Holds an output back while the day is journalled, since there is no third core to do that on.
class HeldPort final : public port::Port {
 public:
  HeldPort(port::Port& port, const Signal& go) : port_(port), go_(go) {}

  std::size_t send(std::span<const port::Outgoing> datagrams) override {
    go_.wait();
    return port_.send(datagrams);
  }
  std::span<const port::Datagram> receive() override { return port_.receive(); }
  [[nodiscard]] Input::Wakeup wakeup() override { return port_.wakeup(); }
  [[nodiscard]] port::PortCounters counters() override { return port_.counters(); }

 private:
  port::Port& port_;
  const Signal& go_;
};

/// Raises `go`, and times `receive` on the subscriber's CPU.
Figures time_receiver(const Scene& scene, Signal& go, const std::function<void()>& receive) {
  Stage& stage = *scene.stage;
  Figures figures;
  Figures floor;
  run_side_by_side(
      [&] {
        const Ticks start = stage.begin_following();
        spin_until(start);
        go.raise();
        receive();
        Samples none(0);
        figures = outcome(scene.plan, none, ticks_after_loads() - start);
        stage.done.raise();
        stage.end_following();
      },
      [&] {
        stage.begin_leading();
        stage.done.wait();
        floor = stage.end_leading();
      });
  figures.merge(floor);
  return figures;
}

enum class Sender : std::uint8_t {
  fanwire,
  fanwire_history,  // SoupBinTCP: the client logs in once the day is over.
  floor,
  floor_two_cores,  // DPDK: the two ends of the ring have a core each.
};

Figures mold_on_socket(const Scene& scene, const Day& day, Sender sender) {
  const auto network = port::open_socket_network();
  const auto line = network->open_line({{INADDR_LOOPBACK, 0}});
  const auto port = network->open_sender({{INADDR_LOOPBACK, 0}});
  Signal go;
  MoldReceiver receiver(day);
  const auto receive = [&] {
    while (!receiver.done()) receiver.poll(*line);
  };
  if (sender == Sender::floor) {
    BareMoldSender bare(day, line->local());
    const std::jthread thread = bare.send_all(*port, go);
    return time_receiver(scene, go, receive);
  }
  HeldPort held(*port, go);
  Served served(scene, {.mold = {{&held, line->local()}}});
  served.journal(day.packets);
  return time_receiver(scene, go, receive);
}

Figures mold_on_dpdk(const Scene& scene, const Day& day, Sender sender) {
  // They only fill the frames' headers. No frame leaves the process.
  constexpr port::Endpoint group{0xE9FC'0001, 26'400};
  constexpr port::InterfaceAddress own{0xC000'0201, 24};
  port::DpdkRingPair pair(cpus().publisher);
  port::DpdkNetwork near(pair.sender(), {.ip = own});
  // The far end stands in for a NIC, so it does as little as it can.
  port::DpdkNetwork far(pair.receiver(), {.verify_checksums = false});
  const auto port = near.open_sender({});
  const auto line = far.open_line({group});
  Signal go;
  MoldReceiver receiver(day);
  const auto time_with = [&](const auto& turn) {
    return time_receiver(scene, go, [&] {
      while (!receiver.done()) {
        turn();
        receiver.poll(*line);
      }
    });
  };
  if (sender == Sender::fanwire) {
    Served served(scene, {.mold = {{port.get(), group}}, .ports_are_polled = true});
    served.journal(day.packets);
    return time_with([&] { served.outputs().poll(); });
  }
  BareMoldSender bare(day, group);
  if (sender == Sender::floor) return time_with([&] { bare.send_burst(*port); });
  const std::jthread thread = bare.send_all(*port, go);
  return time_with([] {});
}

/// What a server says to a login at 1.
std::vector<std::byte> soup_bytes(const Day& day) {
  const std::string accepted = soup::login_accepted({std::string(session), 1});
  std::vector<std::byte> bytes(as_bytes(accepted).begin(), as_bytes(accepted).end());
  feed::SyntheticItch itch(day.synthetic);
  for (Bytes message = itch.next(); !message.empty(); message = itch.next()) {
    const std::size_t at = bytes.size();
    bytes.resize(at + soup::header_bytes + message.size());
    soup::write_packet(&bytes[at], soup::Type::sequenced_data, message);
  }
  return bytes;
}

File tcp_socket() { return File(checked(socket(AF_INET, SOCK_STREAM, 0), "make a socket")); }

sockaddr* generic(sockaddr_in& address) { return reinterpret_cast<sockaddr*>(&address); }

Figures soup_on_socket(const Scene& scene, const Day& day, Sender sender) {
  Comparison comparison(soup_bytes(day));
  sockaddr_in address{AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
  const File client = tcp_socket();
  const auto connect_client = [&] {
    checked(connect(client.descriptor(), generic(address), sizeof address), "connect");
  };
  std::vector<std::byte> buffer(std::size_t{256} << 10);
  const auto receive_some = [&] {
    const std::size_t most = std::min(buffer.size(), comparison.left());
    const ssize_t size = checked(recv(client.descriptor(), buffer.data(), most, 0), "receive");
    if (size == 0) throw Error("the server closed the connection");
    comparison.take(std::span(buffer).first(static_cast<std::size_t>(size)));
  };
  const auto receive = [&] {
    while (!comparison.done()) receive_some();
  };
  Signal go;
  // As with a live client, the floor's socket is already full when the clock starts.
  if (sender == Sender::floor) {
    const File listener = tcp_socket();
    socklen_t size = sizeof address;
    checked(bind(listener.descriptor(), generic(address), size), "bind");
    checked(listen(listener.descriptor(), 1), "listen");
    checked(getsockname(listener.descriptor(), generic(address), &size), "name a socket");
    connect_client();
    const File server(checked(accept(listener.descriptor(), nullptr, nullptr), "accept"));
    const std::jthread thread([&] {
      pin_sender();
      // As the output sends. One write of it all is a third slower.
      constexpr std::size_t piece_bytes = std::size_t{62} << 10;
      for (Bytes rest = comparison.all(); !rest.empty();) {
        const Bytes piece = rest.first(std::min(piece_bytes, rest.size()));
        server.write(piece);
        rest = rest.subspan(piece.size());
      }
    });
    return time_receiver(scene, go, receive);
  }

  Served served(scene, {.soup = {{.listen = {INADDR_LOOPBACK, 0}}},
                        .heartbeat = short_round_limit});  // None among the compared bytes.
  address.sin_port = htons(served.outputs().soup_endpoint().port);
  const auto log_in = [&] {
    connect_client();
    client.write(as_bytes(soup::login_request({})));
  };
  const std::span packets(day.packets);
  served.journal(packets.first(1));
  if (sender == Sender::fanwire) {
    log_in();
    receive_some();
    settle();  // It has caught up, and follows the journal.
  }
  served.journal(packets.subspan(1));
  return time_receiver(scene, go, [&] {
    if (sender == Sender::fanwire_history) log_in();
    receive();
  });
}

template <Figures (*Run)(const Scene&, const Day&, Sender), Sender Who>
Figures output_round(const Plan& plan) {
  Scene scene(plan);
  scene.round.start("output", [&] { return Run(scene, Day(plan), Who); });
  return scene.round.finish();
}

}  // namespace

void add_output_cases(Catalog& catalog) {
  using enum Sender;
  const Plan whole = rate_plan({}, small_payload_bytes, 1);
  // UDP has no flow control, so the receiving socket must have room for all of it.
  const Plan part = rate_plan({}, small_payload_bytes, 64);
  catalog.add("rate/mold-socket/fanwire", output_round<mold_on_socket, fanwire>, part);
  catalog.add("rate/mold-socket/floor", output_round<mold_on_socket, floor>, part);
  catalog.add("rate/mold-dpdk/fanwire", output_round<mold_on_dpdk, fanwire>, whole);
  catalog.add("rate/mold-dpdk/floor", output_round<mold_on_dpdk, floor>, whole);
  catalog.add("rate/mold-dpdk/floor-two-cores", output_round<mold_on_dpdk, floor_two_cores>, whole);
  catalog.add("rate/soup/fanwire", output_round<soup_on_socket, fanwire>, whole);
  catalog.add("rate/soup/fanwire-history", output_round<soup_on_socket, fanwire_history>, whole);
  catalog.add("rate/soup/floor", output_round<soup_on_socket, floor>, whole);
}

}  // namespace fanwire::bench
