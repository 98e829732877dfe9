// The C++ API with other sizes, audiences and ways to publish.
#include "harness/settings.hpp"
#include "interfaces/parts.hpp"
#include "interfaces/shapes.hpp"
#include "systems/fanwire.hpp"

namespace fanwire::bench {
namespace {

struct Batching : Fanwire {
  using Fanwire::Fanwire;

  struct Sender : Fanwire::Sender {
    using Fanwire::Sender::Sender;

    template <std::size_t Size>
    void add(Batch& batch, Stamp stamp) {
      publish<Size>(batch, ids[stamp.key()], stamp);
    }

    std::vector<KeyId> ids = define_keys(stream());
  };
};

/// Names each message's key by its text, through a Stream or a Publisher.
class ByText {
 public:
  ByText() {
    for (std::uint32_t key = 0; key < key_count; ++key) names_.push_back(key_name(key));
  }

  template <std::size_t Size, class Target>
  void send(Target& target, Stamp stamp) const {
    publish<Size>(target, std::string_view(names_[stamp.key()]), stamp);
  }

  template <std::size_t Size, class Target>
  void send_burst(Target& target, Script script, std::uint32_t first) const {
    auto batch = target.batch();
    for (std::uint32_t index = first; index != first + burst_messages; ++index) {
      send<Size>(batch, script[index]);
    }
  }

 private:
  std::vector<std::string> names_;
};

struct TextKeys : Fanwire {
  using Fanwire::Fanwire;

  struct Sender : Fanwire::Sender {
    using Fanwire::Sender::Sender;

    template <std::size_t Size>
    void send_burst(Script script, std::uint32_t first) {
      by_text.send_burst<Size>(stream(), script, first);
    }

    ByText by_text;
  };
};

/// With only two cores, the engine runs on the subscriber's thread.
struct ThroughPublisher : Fanwire {
  using Fanwire::Fanwire;

  struct Sender : Part {
    explicit Sender(const ThroughPublisher& system)
        : publisher(stream_name, options_once_open(system.scene)) {}

    static PublisherOptions options_once_open(const Scene& scene) {
      scene.stage->opened.wait();
      return {.dir = scene.round.dir()};
    }

    template <std::size_t Size>
    void send(Stamp stamp) {
      by_text.send<Size>(publisher, stamp);
    }
    template <std::size_t Size>
    void send_burst(Script script, std::uint32_t first) {
      by_text.send_burst<Size>(publisher, script, first);
    }
    void carry() { check(publisher.flush()); }

    Publisher publisher;
    ByText by_text;
  };

  struct Receiver : Echo, Fanwire::Receiver {
    explicit Receiver(const ThroughPublisher& system)
        : Echo(system, {.dir = system.scene.round.dir(), .cpu = cpus().subscriber}),
          Fanwire::Receiver(system) {}

    using Echo::upkeep;
    using Fanwire::Receiver::figures;
    using Fanwire::Receiver::wait;

    template <class Handler>
    std::size_t poll(Handler handler) {
      upkeep();
      return Fanwire::Receiver::poll(handler);
    }
  };
};

}  // namespace

void add_shape_cases(Catalog& catalog) {
  add_other_sizes<Batching>(catalog, "fanwire");
  for (const Audience audience : other_audiences) {
    const std::uint32_t calls_each = audience.subscribers * audience.keys_each / key_count;
    catalog.add_fan_out("fanwire", one_way<Fanwire>,
                        rate_plan(audience, small_payload_bytes, 1 + calls_each));
    catalog.add_fan_out("fanwire", one_way<Fanwire>, latency_plan(audience, small_payload_bytes));
  }
  const Plan lone = rate_plan({}, small_payload_bytes, 1);
  catalog.add_fan_out("fanwire-text", one_way<TextKeys>, lone);
  catalog.add_fan_out("fanwire-publisher", one_way<ThroughPublisher>, lone);
}

}  // namespace fanwire::bench
