// Aeron over IPC, with the settings that it does best with. It journals nothing.
#include "systems/aeron.hpp"

#include "cases.hpp"
#include "interfaces/shapes.hpp"

namespace fanwire::bench {
namespace {

using namespace aeron;

constexpr const char* ipc = "aeron:ipc";

std::size_t term_bytes_for(const Plan& plan) {
  // A lone reader gains from a wide window. Many gain more from a log that stays in their cache.
  const double rate_kib = plan.audience.subscribers == 1 ? 4096 : 1024;
  return term_bytes_or(plan.timed() ? 256 : rate_kib);
}

/// What both processes know of a round.
struct Settings {
  explicit Settings(const Scene& round_scene)
      : scene(round_scene), term_bytes(term_bytes_for(scene.plan)) {}

  [[nodiscard]] Client client(bool runs_driver) const {
    const Tuning tune = [this](aeron_driver_context_t* context) {
      require(aeron_driver_context_set_ipc_term_buffer_length(context, term_bytes));
      // A claim must fit in one frame.
      if (scene.plan.payload_bytes > large_payload_bytes) {
        require(aeron_driver_context_set_ipc_mtu_length(context, 2 * scene.plan.payload_bytes));
      }
    };
    return {memory.path() / "aeron", runs_driver ? tune : nullptr, scene.stage->opened};
  }

  const Scene& scene;
  std::size_t term_bytes;
  ScratchDir memory{"/dev/shm"};
};

/// How subscribers come by their messages.
enum class Reading : std::uint8_t {
  everything,  ///< Each has a subscription.
  filtered,    ///< Each has a subscription, and a bitmap of its keys.
  dispatched,  ///< One subscription calls the handlers that want each key.
};

template <Reading How>
struct Aeron : Settings {
  using Settings::Settings;

  [[nodiscard]] std::uint32_t subscriptions() const {
    return How == Reading::dispatched ? 1 : scene.plan.audience.subscribers;
  }
  /// The driver zeroes the log behind its readers, so it runs on the side that has less to do.
  [[nodiscard]] bool subscriber_runs_driver() const { return scene.plan.audience.subscribers == 1; }

  class Sender {
   public:
    explicit Sender(const Aeron& system) : Sender(system, !system.subscriber_runs_driver()) {}

    template <std::size_t Size>
    void send(Stamp stamp) {
      claim(client_, publication_, Size, [stamp](std::byte* space) { stamp.write<Size>(space); });
    }
    void upkeep() { client_.run_driver(); }

   protected:
    Sender(const Aeron& system, bool runs_driver)
        : client_(system.client(runs_driver)), publication_(client_.publish(ipc, outward_stream)) {}

    [[nodiscard]] Client& client() noexcept { return client_; }

   private:
    Client client_;
    aeron_exclusive_publication_t* publication_;
  };

  class Receiver : public Part {
   public:
    explicit Receiver(const Aeron& system)
        : workload_(system.scene.workload),
          client_(system.client(system.subscriber_runs_driver())),
          // The driver moves the publisher's limit in steps of a sixteenth of a term.
          fragments_per_upkeep_(system.term_bytes / 16 /
                                (system.scene.plan.payload_bytes + frame_header_bytes)),
          wanted_(system.subscriptions()) {
      for (std::uint32_t subscriber = 0; subscriber < system.subscriptions(); ++subscriber) {
        images_.push_back(client_.image_of(client_.subscribe(ipc, outward_stream)));
        for (const std::uint16_t key : workload_.keys_of(subscriber)) wanted_[subscriber].set(key);
      }
    }

    template <class Handler>
    std::size_t poll(Handler handler) {
      std::size_t calls = 0;
      std::uint64_t subscriber = 0;
      for (aeron_image_t* const image : images_) calls += read(image, subscriber++, handler);
      if constexpr (How == Reading::everything) {
        fragments_ += calls;
        if (fragments_ >= fragments_per_upkeep_) {
          fragments_ = 0;
          upkeep();
        }
      }
      return calls;
    }
    void upkeep() { client_.run_driver(); }

   private:
    template <class Handler>
    std::size_t read(aeron_image_t* image, std::uint64_t subscriber, Handler handler) {
      std::size_t calls = 0;
      if constexpr (How == Reading::everything) {
        calls = poll_image(image, [=](Bytes payload) { handler(subscriber, payload); });
      } else if constexpr (How == Reading::filtered) {
        calls = poll_filtered(image, wanted_[subscriber], subscriber, handler);
      } else {
        poll_image(image, [=, &calls, &workload = workload_](Bytes payload) {
          const auto matching = workload.subscribers_of(Stamp{load_word(payload.data())}.key());
          for (const std::uint16_t each : matching) handler(each, payload);
          calls += matching.size();
        });
      }
      return calls;
    }

    const Workload& workload_;
    Client client_;
    std::size_t fragments_per_upkeep_;
    std::size_t fragments_ = 0;
    std::vector<aeron_image_t*> images_;
    std::vector<std::bitset<key_count>> wanted_;
  };

  class Echo : public Part {
   public:
    explicit Echo(const Aeron& system)
        : client_(system.client(false)),
          publication_(client_.publish(ipc, return_stream)),
          image_(client_.image_of(client_.subscribe(ipc, outward_stream))) {}

    [[gnu::flatten]] void serve(const Signal& stop) {
      while (!stop.raised()) echo(client_, image_, publication_);
    }

   private:
    Client client_;
    aeron_exclusive_publication_t* publication_;
    aeron_image_t* image_;
  };

  /// Runs the driver, between a reply and the next message.
  class Caller : public Sender {
   public:
    explicit Caller(const Aeron& system)
        : Sender(system, true),
          image_(this->client().image_of(this->client().subscribe(ipc, return_stream))) {}

    template <class Handler>
    std::size_t poll(Handler handler) {
      return poll_image(image_, [=](Bytes payload) { handler(0, payload); });
    }

   private:
    aeron_image_t* image_;
  };
};

void add_fan_out(Catalog& catalog, const Plan& plan) {
  catalog.add_fan_out(
      "aeron",
      plan.audience.keyed ? one_way<Aeron<Reading::filtered>> : one_way<Aeron<Reading::everything>>,
      plan);
}

}  // namespace

void add_aeron_cases(Catalog& catalog) {
  const auto add_dispatched = [&](const Plan& plan) {
    if (!plan.audience.keyed) return;
    catalog.add_fan_out("aeron-dispatch", one_way<Aeron<Reading::dispatched>>, plan);
  };
  for (const std::size_t bytes : payload_sizes) {
    for (const Audience audience : latency_audiences) {
      add_fan_out(catalog, latency_plan(audience, bytes));
      add_dispatched(latency_plan(audience, bytes));
    }
    for (const Audience audience : rate_audiences) {
      add_fan_out(catalog, rate_plan(audience, bytes, audience.subscribers));
      add_dispatched(rate_plan(audience, bytes, 1));
    }
    catalog.add("latency/daemon/aeron", round_trip<Aeron<Reading::everything>>,
                latency_plan({}, bytes));
  }
  add_other_sizes<Aeron<Reading::everything>>(catalog, "aeron");
  for (const Audience audience : other_audiences) {
    add_fan_out(catalog, latency_plan(audience, small_payload_bytes));
    add_fan_out(catalog, rate_plan(audience, small_payload_bytes, audience.subscribers));
  }
}

}  // namespace fanwire::bench
