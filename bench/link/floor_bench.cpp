// Bare datagrams through a port: no journal, key, sequence or repair.
#include "cases.hpp"
#include "harness/delivery.hpp"
#include "link/end.hpp"

namespace fanwire::bench {
namespace {

constexpr std::size_t messages_per_datagram = 1472 / small_payload_bytes;
constexpr std::size_t datagram_bytes = messages_per_datagram * small_payload_bytes;
constexpr std::size_t datagrams_per_buffer = 45;  // As many as GSO takes.

struct BarePort {
  explicit BarePort(const Scene& round_scene) : scene(round_scene), veth(scene.plan.path) {}

  class End : public Part {
   public:
    End(const BarePort& system, const VethEnd& own, const VethEnd& other)
        : system_(system),
          network_(open_end(system.veth, own, system.scene.plan.path)),
          port_(network_->open_sender({.local = listener_at(own), .bulk = true})),
          peer_(listener_at(other)) {
      // Empty datagrams, until both ends are there and have found each other.
      const port::Outgoing greeting{{}, peer_};
      for (bool heard = false; !heard; std::this_thread::sleep_for(std::chrono::milliseconds(5))) {
        heard = !port_->receive().empty();
        port_->send({&greeting, 1});
      }
    }

    void upkeep() {
      poll([](std::uint64_t, Bytes) { throw Error("a message came out of turn"); });
    }

    template <class Handler>
    std::size_t poll(Handler handler) {
      std::size_t calls = 0;
      for (const port::Datagram& datagram : port_->receive()) {
        for (Bytes rest = datagram.payload; !rest.empty(); ++calls) {
          handler(0, rest.first(small_payload_bytes));
          rest = rest.subspan(small_payload_bytes);
        }
      }
      return calls;
    }

   protected:
    void transmit(Bytes messages) {
      std::size_t count = 0;
      for (std::size_t at = 0; at < messages.size(); at += datagram_bytes) {
        burst_[count++] = {messages.subspan(at, std::min(datagram_bytes, messages.size() - at)),
                           peer_};
      }
      for (auto rest = std::span(burst_).first(count); !rest.empty();) {
        rest = rest.subspan(port_->send(rest));
      }
    }
    [[nodiscard]] std::atomic<std::uint64_t>& arrived() const noexcept { return *system_.arrived; }

   private:
    const BarePort& system_;
    std::unique_ptr<port::Network> network_;
    std::unique_ptr<port::Port> port_;
    port::Endpoint peer_;
    std::array<port::Outgoing, datagrams_per_buffer> burst_;
  };

  class Sender : public End {
   public:
    explicit Sender(const BarePort& system) : End(system, near_end, far_end) {}

    template <std::size_t Size>
    void send(Stamp stamp) {
      stamp.write<small_payload_bytes>(&buffer_[used_]);
      used_ += small_payload_bytes;
      if (used_ == buffer_.size()) carry();
    }
    void carry() {
      // Less than a socket holds. Relaxed: it carries no data.
      constexpr std::uint64_t window_messages = 32'768;
      while (sent_ - arrived().load(std::memory_order_relaxed) > window_messages) {
      }
      sent_ += used_ / small_payload_bytes;
      transmit(std::span(buffer_).first(std::exchange(used_, 0)));
    }

   private:
    std::array<std::byte, datagrams_per_buffer * datagram_bytes> buffer_{};
    std::size_t used_ = 0;
    std::uint64_t sent_ = 0;
  };

  struct Receiver : End {
    explicit Receiver(const BarePort& system) : End(system, far_end, near_end) {}

    template <class Handler>
    std::size_t poll(Handler handler) {
      const std::size_t calls = End::poll(handler);
      // Relaxed: as above.
      if (calls != 0) arrived().fetch_add(calls, std::memory_order_relaxed);
      return calls;
    }
  };

  struct Echo : End {
    explicit Echo(const BarePort& system) : End(system, near_end, far_end) {}

    void serve(const Signal& stop) {
      while (!stop.raised()) poll([this](std::uint64_t, Bytes payload) { transmit(payload); });
    }
  };

  struct Caller : End {
    explicit Caller(const BarePort& system) : End(system, far_end, near_end) {}

    template <std::size_t Size>
    void send(Stamp stamp) {
      std::array<std::byte, Size> payload;
      stamp.write<Size>(payload.data());
      transmit(payload);
    }
  };

  const Scene& scene;
  Veth veth;
  /// The sender's window moves through shared memory, which no real receiver could do.
  Shared<std::atomic<std::uint64_t>> arrived;
};

}  // namespace

void add_link_floor_cases(Catalog& catalog) {
  catalog.add("latency/link-socket/floor", round_trip<BarePort>, link_latency_plan({}));
  catalog.add("latency/link-xdp/floor", round_trip<BarePort>, link_latency_plan({.xdp = true}));
  catalog.add("rate/link/floor", one_way<BarePort>, link_rate_plan({}, {}, 1U << 22));
  catalog.add("rate/link/floor-xdp", one_way<BarePort>,
              link_rate_plan({}, {.xdp = true}, 1U << 21));
}

}  // namespace fanwire::bench
