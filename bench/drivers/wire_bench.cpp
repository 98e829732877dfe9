// Synthetic MoldUDP64 frames through DPDK's ring driver. A ring pair lives within one process, so
// the sender is a thread of the engine's, and it serves the subscribers too.
#include <rte_ethdev.h>

#include "cases.hpp"
#include "drivers/itch_day.hpp"
#include "harness/settings.hpp"
#include "host/port_input.hpp"
#include "port/dpdk_network.hpp"
#include "port/dpdk_runtime.hpp"
#include "port/frame.hpp"
#include "systems/fanwire.hpp"

namespace fanwire::bench {
namespace {

// They name the lines' groups and a sender for the frames' headers. No frame leaves the process.
constexpr std::array<port::Endpoint, 2> feed_groups{{{0xE9FC'0001, 26'400}, {0xE9FC'0002, 26'400}}};
constexpr port::Endpoint feed_source{0xC000'0201, 26'400};
constexpr std::size_t first_message_offset = port::udp_frame_header_bytes + 20 + 2;
constexpr std::uint32_t opening_messages = 1 + key_count;  // The start event and the directory.

using Frames = std::array<rte_mbuf*, port::burst_max>;

/// A day's packets. The opening is sent before the clock starts.
struct Traffic {
  /// A timed plan gets one message to a packet, and any other full packets.
  explicit Traffic(const Plan& plan)
      : day{.symbols = key_count, .messages = opening_messages + plan.messages} {
    feed::SyntheticItch itch(day);
    feed::MoldPacker packer;
    const auto pack = [&](std::vector<feed::PacketBytes>& packets, std::uint32_t count, bool lone) {
      for (std::uint32_t index = 0; index < count; ++index) {
        const Bytes message = itch.next();
        while (!packer.add(message)) packets.push_back(packer.take());
        if (lone || index + 1 == count) packets.push_back(packer.take());
      }
    };
    pack(opening, opening_messages, false);
    pack(timed, plan.messages, plan.timed());
  }

  feed::SyntheticDay day;
  std::vector<feed::PacketBytes> opening;
  std::vector<feed::PacketBytes> timed;
};

/// Stands in for the wire. Building frames is a step of its own, so that it need not be timed.
/// Each packet goes on every line, and the lines take turns to be first.
class Transmitter {
 public:
  Transmitter(port::DpdkDevice& device, std::span<const feed::PacketBytes> packets, unsigned lines)
      : device_(device), packets_(packets), lines_(lines) {
    port::dpdk::register_thread();
  }

  [[nodiscard]] bool done() const noexcept { return packets_.empty() && built_.empty(); }

  /// Does nothing while earlier frames wait.
  void build(std::size_t packets_max) {
    const std::size_t packets = std::min({packets_max, packets_.size(), frames_.size() / lines_});
    const auto count = static_cast<unsigned>(packets * lines_);
    if (!built_.empty() || count == 0) return;
    if (rte_pktmbuf_alloc_bulk(device_.pool(), frames_.data(), count) != 0) {
      throw Error("DPDK's pool is empty");
    }
    built_ = std::span(frames_).first(count);
    for (unsigned index = 0; index < count; ++index) {
      const Bytes packet = packets_[index / lines_];
      const std::size_t line = (packets_.size() + index / lines_ + index) % lines_;
      const auto size = static_cast<std::uint16_t>(port::udp_frame_bytes(packet.size()));
      auto* const space = reinterpret_cast<std::byte*>(rte_pktmbuf_append(frames_[index], size));
      port::build_udp_frame({space, size}, {packet, feed_source, feed_groups[line]});
    }
    packets_ = packets_.subspan(packets);
  }

  void send(std::size_t frames_max = port::burst_max) noexcept {
    if (built_.empty()) return;
    const auto count = static_cast<std::uint16_t>(std::min(frames_max, built_.size()));
    built_ = built_.subspan(rte_eth_tx_burst(device_.id(), 0, built_.data(), count));
  }

 private:
  port::DpdkDevice& device_;
  std::span<const feed::PacketBytes> packets_;
  unsigned lines_;
  Frames frames_{};
  std::span<rte_mbuf*> built_;
};

/// What the two threads of a round share.
struct Wire {
  Wire(const Scene& round_scene, unsigned line_count)
      : scene(round_scene), lines(line_count), traffic(scene.plan) {}

  const Scene& scene;
  unsigned lines;
  Traffic traffic;
  port::DpdkRingPair pair{cpus().publisher};
};

/// The path of `serve --nic`: port, feed handler, journal, subscribers.
class FeedEngine {
 public:
  explicit FeedEngine(Wire& wire)
      : engine_(pinned_engine(wire.scene.round.dir())),
        stream_(engine_.open(stream_name, stream_options(wire.scene.plan))),
        network_(wire.pair.receiver(), {}),
        handler_(stream_, {.lines = std::vector<std::string>(wire.lines), .silence_wait = {}}),
        copies_((wire.lines - 1) * wire.traffic.day.messages) {
    for (std::size_t line = 0; line < wire.lines; ++line) {
      ports_.push_back(network_.open_line({feed_groups[line]}));
    }
    lines_ = host::line_inputs(ports_, handler_, stream_);
    for (const auto& input : lines_) inputs_.push_back(input.get());
    Transmitter transmitter(wire.pair.sender(), wire.traffic.opening, wire.lines);
    while (poll() != 0 || !transmitter.done()) {
      transmitter.build(port::burst_max);
      transmitter.send();
    }
  }

  void serve(const Signal& stop) {
    run_until(stop, engine_, inputs_);
    while (poll() != 0) {
    }
    require_count(handler_.totals().duplicates, copies_);
  }

  struct Receiver : Subscribers {
    explicit Receiver(const Wire& wire) : Subscribers(Wait::spin) {
      const feed::SyntheticItch itch(wire.traffic.day);
      subscribe(wire.scene, [&](std::uint32_t key) { return itch.symbols()[key]; });
    }
  };

 private:
  std::size_t poll() {
    std::size_t work = 0;
    for (Input* input : inputs_) work += input->poll();
    return work;
  }

  Engine engine_;
  Stream& stream_;
  port::DpdkNetwork network_;
  feed::FeedHandler handler_;
  std::uint64_t copies_;
  std::vector<std::unique_ptr<port::Port>> ports_;
  std::vector<std::unique_ptr<Input>> lines_;
  std::vector<Input*> inputs_;
};

/// Sends each frame back: unread, or with its Ethernet addresses swapped, as a NIC would need.
/// Of two lines' frames, it frees every second one instead.
template <bool SwapAddresses, unsigned Lines = 1>
class FrameEcho {
 public:
  explicit FrameEcho(Wire& wire) : id_(wire.pair.receiver().id()) {}

  void serve(const Signal& stop) const {
    Frames frames{};
    for (std::uint64_t received = 0; !stop.raised();) {
      const std::uint16_t count = rte_eth_rx_burst(id_, 0, frames.data(), port::burst_max);
      if (count == 0) continue;
      if constexpr (Lines != 1) {
        for (rte_mbuf*& frame : std::span(frames).first(count)) {
          received++ % Lines == 0 ? send({&frame, 1}) : rte_pktmbuf_free(frame);
        }
        continue;
      }
      if constexpr (SwapAddresses) {
        for (rte_mbuf* const frame : std::span(frames).first(count)) {
          auto* const header = rte_pktmbuf_mtod(frame, rte_ether_hdr*);
          std::swap(header->src_addr, header->dst_addr);
        }
      }
      send(std::span(frames).first(count));
    }
  }

  class Receiver : public Part {
   public:
    explicit Receiver(Wire& wire) : id_(wire.pair.sender().id()) {}

    template <class Handler>
    std::size_t poll(Handler handler) {
      const std::uint16_t count = rte_eth_rx_burst(id_, 0, frames_.data(), port::burst_max);
      for (rte_mbuf* const frame : std::span(frames_).first(count)) {
        handler(0, Bytes(rte_pktmbuf_mtod(frame, const std::byte*), frame->data_len)
                       .subspan(first_message_offset));
        rte_pktmbuf_free(frame);
      }
      return count;
    }

   private:
    std::uint16_t id_;
    Frames frames_{};
  };

 private:
  void send(std::span<rte_mbuf*> frames) const {
    const auto count = static_cast<std::uint16_t>(frames.size());
    if (rte_eth_tx_burst(id_, 0, frames.data(), count) != count) throw Error("the ring is full");
  }

  std::uint16_t id_;
};

template <class Receiver>
std::uint64_t time_each_frame(Transmitter& transmitter, Receiver& receiver, Digests::Handler check,
                              Schedule schedule, Samples& samples) {
  std::uint64_t calls = 0;
  for (std::uint32_t index = 0; !transmitter.done(); ++index) {
    transmitter.build(1);
    const Ticks due = schedule.due(index);
    spin_until(due);
    transmitter.send(1);
    transmitter.send();  // The other line's copy is close behind.
    while (calls <= index) {
      calls += receiver.poll([=, &samples](std::uint64_t subscriber, Bytes payload) {
        check(subscriber, payload);
        samples.add(ticks_after_loads() - due);
      });
    }
  }
  return calls;
}

/// Sends more frames whenever the subscribers have nothing to read.
template <class Receiver>
struct Flood {
  Transmitter& transmitter;
  Receiver& receiver;
  Signal& sent;

  std::size_t poll(Digests::Handler handler) { return receiver.poll(handler); }
  void wait() {
    if (transmitter.done()) return;
    transmitter.build(port::burst_max);
    transmitter.send();
    if (transmitter.done()) sent.raise();
  }
};

template <class Receiver>
Figures play_sender(Wire& wire) {
  const Plan& plan = wire.scene.plan;
  Stage& stage = *wire.scene.stage;
  const Expected expected = expect_of(wire.traffic.day, wire.scene.workload, opening_messages);
  Digests digests(plan.audience.subscribers);
  Samples samples(plan.timed() ? plan.messages : 0);
  Transmitter transmitter(wire.pair.sender(), wire.traffic.timed, wire.lines);
  Receiver receiver(wire);
  Flood<Receiver> flood{transmitter, receiver, stage.sent};
  const Schedule schedule{stage.begin_following(), to_ticks(plan.period_ns)};
  spin_until(schedule.start);
  std::uint64_t calls =
      plan.timed() ? time_each_frame(transmitter, receiver, digests.handler(), schedule, samples)
                   : receive(flood, digests.handler(), expected.deliveries, stage.sent);
  const Ticks end = ticks_after_loads();
  while (!transmitter.done()) flood.wait();
  stage.sent.raise();
  calls += count_strays(receiver, stage.sent);
  stage.done.raise();
  stage.end_following();

  require_count(calls, expected.deliveries);
  digests.require_equal(expected.digests);
  Figures figures = receiver.figures();
  figures.merge(outcome(plan, samples, end - schedule.start));
  return figures;
}

template <class FarEnd, unsigned Lines = 1>
Figures through_wire(const Plan& plan) {
  Scene scene(plan);
  scene.round.start("wire", [&] {
    Wire wire(scene, Lines);
    FarEnd far_end(wire);
    Figures figures;
    Figures floor;
    run_side_by_side([&] { figures = play_sender<typename FarEnd::Receiver>(wire); },
                     [&] {
                       scene.stage->begin_leading();
                       far_end.serve(scene.stage->done);
                       floor = scene.stage->end_leading();
                     });
    figures.merge(floor);
    return figures;
  });
  return scene.round.finish();
}

}  // namespace

void add_wire_cases(Catalog& catalog) {
  const Plan lone = latency_plan({}, small_payload_bytes);
  catalog.add("latency/wire/fanwire", through_wire<FeedEngine>, lone);
  catalog.add("latency/wire/fanwire-two-lines", through_wire<FeedEngine, 2>, lone);
  catalog.add("latency/wire/floor", through_wire<FrameEcho<false>>, lone);
  catalog.add("latency/wire/floor-two-lines", through_wire<FrameEcho<false, 2>, 2>, lone);
  catalog.add("latency/wire/swapping-echo", through_wire<FrameEcho<true>>, lone);
  const Plan full = rate_plan({64, true}, small_payload_bytes, 1);
  catalog.add("rate/wire/fanwire", through_wire<FeedEngine>, full);
  catalog.add("rate/wire/fanwire-two-lines", through_wire<FeedEngine, 2>, full);
  catalog.add("rate/wire/floor", one_way<Fanwire>, full);
}

}  // namespace fanwire::bench
