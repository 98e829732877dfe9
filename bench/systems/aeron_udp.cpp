// Aeron over UDP, with the settings that it does best with. It journals nothing.
#include "cases.hpp"
#include "harness/veth.hpp"
#include "systems/aeron.hpp"

namespace fanwire::bench {
namespace {

using namespace aeron;

constexpr unsigned first_port = 40'000;

/// How the stream reaches its subscribers.
enum class Cast : std::uint8_t {
  unicast,
  multicast,          ///< One copy crosses, and the subscribers share a driver's log.
  multi_destination,  ///< Each subscriber has an endpoint, and a copy, of its own.
};

void tune(aeron_driver_context_t* context, const Plan& plan) {
  constexpr std::size_t buffer_bytes = std::size_t{2} << 20;
  constexpr std::size_t mtu_bytes = 1472;
  const std::uint32_t vectors = plan.timed() ? 1 : 16;
  const std::size_t term_bytes = term_bytes_or(plan.timed() ? 256 : 4096);
  require(aeron_driver_context_set_term_buffer_length(context, term_bytes));
  require(aeron_driver_context_set_mtu_length(context, mtu_bytes));
  require(aeron_driver_context_set_socket_so_rcvbuf(context, buffer_bytes));
  require(aeron_driver_context_set_socket_so_sndbuf(context, buffer_bytes));
  require(aeron_driver_context_set_rcv_initial_window_length(context, buffer_bytes));
  require(aeron_driver_context_set_sender_io_vector_capacity(context, vectors));
  require(aeron_driver_context_set_receiver_io_vector_capacity(context, vectors));
  require(aeron_driver_context_set_network_publication_max_messages_per_send(context, vectors));
  // A lost repair is asked for again after a round trip or so, and not after milliseconds.
  require(aeron_driver_context_set_retransmit_unicast_linger_ns(context, 50'000));
}

std::string unicast_to(const VethEnd& end, std::uint32_t subscriber = 0) {
  return fmt::format("aeron:udp?endpoint={}:{}", end.address, first_port + subscriber);
}

template <Cast How>
struct AeronUdp {
  explicit AeronUdp(const Scene& round_scene) : scene(round_scene), veth(scene.plan.path) {}

  /// Each side has a driver of its own.
  [[nodiscard]] Client client_at(const VethEnd& end) const {
    veth.enter(end);
    Signal opened;
    return {memory.path() / end.interface,
            [this](aeron_driver_context_t* context) { tune(context, scene.plan); }, opened};
  }

  [[nodiscard]] static std::string channel(const VethEnd& own, std::uint32_t subscriber = 0) {
    if (How == Cast::multicast) {
      return fmt::format("aeron:udp?endpoint=239.0.0.1:{}|interface={}", first_port, own.address);
    }
    if (How == Cast::unicast) return unicast_to(far_end);
    const std::string control = fmt::format("control={}:{}", near_end.address, first_port);
    return &own == &near_end ? "aeron:udp?control-mode=dynamic|fc=min|" + control
                             : unicast_to(far_end, subscriber) + "|" + control;
  }

  class Sender {
   public:
    explicit Sender(const AeronUdp& system)
        : client_(system.client_at(near_end)),
          publication_(client_.publish(channel(near_end), outward_stream)) {
      client_.work_until([&] { return aeron_exclusive_publication_is_connected(publication_); });
    }

    /// The driver runs only when the log is full, so it always sends whole bursts.
    template <std::size_t Size>
    void send(Stamp stamp) {
      claim(client_, publication_, Size, [stamp](std::byte* space) { stamp.write<Size>(space); });
    }
    void upkeep() { client_.run_driver(); }
    void carry() { client_.run_driver(); }

   private:
    Client client_;
    aeron_exclusive_publication_t* publication_;
  };

  class Receiver : public Part {
   public:
    explicit Receiver(const AeronUdp& system)
        : client_(system.client_at(far_end)), wanted_(system.scene.plan.audience.subscribers) {
      std::vector<aeron_subscription_t*> subscriptions;
      for (std::uint32_t subscriber = 0; subscriber < wanted_.size(); ++subscriber) {
        subscriptions.push_back(client_.subscribe(channel(far_end, subscriber), outward_stream));
        for (const std::uint16_t key : system.scene.workload.keys_of(subscriber)) {
          wanted_[subscriber].set(key);
        }
      }
      for (aeron_subscription_t* each : subscriptions) images_.push_back(client_.image_of(each));
    }

    template <class Handler>
    std::size_t poll(Handler handler) {
      client_.run_driver();
      if constexpr (How == Cast::unicast) {
        return poll_image(images_.front(), [=](Bytes payload) { handler(0, payload); });
      }
      std::size_t calls = 0;
      for (std::uint64_t subscriber = 0; subscriber < images_.size(); ++subscriber) {
        calls += poll_filtered(images_[subscriber], wanted_[subscriber], subscriber, handler);
      }
      return calls;
    }
    void upkeep() { client_.run_driver(); }

   private:
    Client client_;
    std::vector<std::bitset<key_count>> wanted_;
    std::vector<aeron_image_t*> images_;
  };

  /// One end of a round trip.
  class Duplex {
   public:
    Duplex(const AeronUdp& system, const VethEnd& own, const VethEnd& other)
        : client_(system.client_at(own)),
          publication_(client_.publish(unicast_to(other), outward_stream)),
          image_(client_.image_of(client_.subscribe(unicast_to(own), outward_stream))) {
      client_.work_until([&] { return aeron_exclusive_publication_is_connected(publication_); });
    }

    template <std::size_t Size>
    void send(Stamp stamp) {
      claim(client_, publication_, Size, [stamp](std::byte* space) { stamp.write<Size>(space); });
    }
    template <class Handler>
    std::size_t poll(Handler handler) {
      client_.run_driver();
      return poll_image(image_, [=](Bytes payload) { handler(0, payload); });
    }
    [[gnu::flatten]] void serve(const Signal& stop) {
      while (!stop.raised()) {
        client_.run_driver();
        echo(client_, image_, publication_);
      }
    }
    void upkeep() { client_.run_driver(); }

   private:
    Client client_;
    aeron_exclusive_publication_t* publication_;
    aeron_image_t* image_;
  };

  struct Echo : Duplex {
    explicit Echo(const AeronUdp& system) : Duplex(system, near_end, far_end) {}
  };
  struct Caller : Duplex {
    explicit Caller(const AeronUdp& system) : Duplex(system, far_end, near_end) {}
  };

  const Scene& scene;
  Veth veth;
  ScratchDir memory{"/dev/shm"};
};

}  // namespace

void add_aeron_udp_cases(Catalog& catalog) {
  using Unicast = AeronUdp<Cast::unicast>;
  constexpr std::uint32_t messages = 1U << 20;
  constexpr Audience keyed{64, true};
  catalog.add("latency/link-socket/aeron", round_trip<Unicast>, link_latency_plan({}));
  catalog.add("latency/link-xdp/aeron", round_trip<Unicast>, link_latency_plan({}));
  catalog.add("rate/link/aeron", one_way<Unicast>, link_rate_plan({}, {}, messages));
  catalog.add("rate/link-loss/aeron", one_way<Unicast>,
              link_rate_plan({}, {.lossy = true}, messages));
  catalog.add("rate/link-keyed:64/aeron", one_way<AeronUdp<Cast::multicast>>,
              link_rate_plan(keyed, {}, messages));
  catalog.add("rate/link-keyed:64/aeron-mdc", one_way<AeronUdp<Cast::multi_destination>>,
              link_rate_plan(keyed, {}, messages / 64));
}

}  // namespace fanwire::bench
