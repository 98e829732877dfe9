// Aeron over IPC, with the settings that it does best with. It journals nothing.
#include <aeronc.h>
extern "C" {
#include <aeronmd.h>
}
#include <fmt/core.h>

#include <bitset>
#include <memory>
#include <optional>

#include "cases.hpp"
#include "harness/delivery.hpp"
#include "harness/settings.hpp"

namespace fanwire::bench {
namespace {

constexpr std::size_t fragment_limit = 256;
constexpr std::size_t frame_header_bytes = 32;
constexpr std::int32_t outward_stream = 1;
constexpr std::int32_t return_stream = 2;
// Longer than any round, so that no keep-alive has to run while messages do.
constexpr std::uint64_t timeout_ms = 100'000;

int require(int result) {
  if (result < 0) throw Error(fmt::format("Aeron: {}", aeron_errmsg()));
  return result;
}

template <class Object>
using Owned = std::unique_ptr<Object, int (*)(Object*)>;

template <class Object, class... Arguments>
Owned<Object> make(int (*init)(Object**, Arguments...), int (*close)(Object*),
                   Arguments... arguments) {
  Object* object = nullptr;
  require(init(&object, arguments...));
  return {object, close};
}

std::size_t term_bytes_for(const Plan& plan) {
  // A lone reader gains from a wide window. Many gain more from a log that stays in their cache.
  const double rate_kib = plan.audience.subscribers == 1 ? 4096 : 1024;
  const double best_kib = plan.timed() ? 256 : rate_kib;
  const double kib = number_from_environment("FANWIRE_BENCH_AERON_TERM_KIB").value_or(best_kib);
  return static_cast<std::size_t>(kib) << 10;
}

/// What both processes know of a round.
struct Settings {
  explicit Settings(const Scene& round_scene)
      : scene(round_scene), term_bytes(term_bytes_for(scene.plan)) {}

  [[nodiscard]] std::string dir() const { return memory.path() / "aeron"; }

  const Scene& scene;
  std::size_t term_bytes;
  ScratchDir memory{"/dev/shm"};
};

/// The media driver, run by its owner's calls rather than by threads that would need cores.
class Driver {
 public:
  explicit Driver(const Settings& settings)
      : context_(configure(settings)),
        driver_(make(aeron_driver_init, aeron_driver_close, context_.get())) {
    require(aeron_driver_start(driver_.get(), true));
    work();
  }

  [[gnu::noinline]] void work() { require(aeron_driver_main_do_work(driver_.get())); }

 private:
  static Owned<aeron_driver_context_t> configure(const Settings& settings) {
    constexpr std::uint64_t timeout_ns = timeout_ms * 1'000'000;
    auto owned = make(aeron_driver_context_init, aeron_driver_context_close);
    aeron_driver_context_t* const context = owned.get();
    require(aeron_driver_context_set_dir(context, settings.dir().c_str()));
    require(aeron_driver_context_set_threading_mode(context, AERON_THREADING_MODE_INVOKER));
    require(aeron_driver_context_set_ipc_term_buffer_length(context, settings.term_bytes));
    require(aeron_driver_context_set_term_buffer_sparse_file(context, false));
    require(aeron_driver_context_set_client_liveness_timeout_ns(context, timeout_ns));
    require(aeron_driver_context_set_publication_unblock_timeout_ns(context, 2 * timeout_ns));
    return owned;
  }

  Owned<aeron_driver_context_t> context_;
  Owned<aeron_driver_t> driver_;
};

/// One process's client, and the driver if this process runs it.
class Client {
 public:
  Client(const Settings& settings, bool runs_driver) {
    Signal& opened = settings.scene.stage->opened;
    if (runs_driver) {
      driver_.emplace(settings);
      opened.raise();
    }
    opened.wait();
    context_ = make(aeron_context_init, aeron_context_close);
    require(aeron_context_set_dir(context_.get(), settings.dir().c_str()));
    require(aeron_context_set_use_conductor_agent_invoker(context_.get(), true));
    require(aeron_context_set_pre_touch_mapped_memory(context_.get(), true));
    require(aeron_context_set_driver_timeout_ms(context_.get(), timeout_ms));
    client_ = make(aeron_init, aeron_close, context_.get());
    require(aeron_start(client_.get()));
  }

  void run_driver() {
    if (driver_) driver_->work();
  }

  [[nodiscard]] aeron_exclusive_publication_t* publish(std::int32_t stream) {
    aeron_async_add_exclusive_publication_t* request = nullptr;
    require(aeron_async_add_exclusive_publication(&request, client_.get(), "aeron:ipc", stream));
    aeron_exclusive_publication_t* publication = nullptr;
    work_until([&] {
      return require(aeron_async_add_exclusive_publication_poll(&publication, request)) == 1;
    });
    return publication;
  }

  /// Returns once the stream's publisher exists.
  [[nodiscard]] aeron_image_t* subscribe(std::int32_t stream) {
    aeron_async_add_subscription_t* request = nullptr;
    require(aeron_async_add_subscription(&request, client_.get(), "aeron:ipc", stream, nullptr,
                                         nullptr, nullptr, nullptr));
    aeron_subscription_t* subscription = nullptr;
    work_until(
        [&] { return require(aeron_async_add_subscription_poll(&subscription, request)) == 1; });
    work_until([&] { return aeron_subscription_image_count(subscription) == 1; });
    return aeron_subscription_image_at_index(subscription, 0);
  }

 private:
  template <class Done>
  void work_until(Done done) {
    while (!done()) {
      run_driver();
      require(aeron_main_do_work(client_.get()));
    }
  }

  std::optional<Driver> driver_;
  Owned<aeron_context_t> context_{nullptr, aeron_context_close};
  Owned<aeron_t> client_{nullptr, aeron_close};
};

/// Calls `fill` to write `size` bytes in the log itself.
template <class Fill>
[[gnu::always_inline]] inline void claim(Client& client, aeron_exclusive_publication_t* publication,
                                         std::size_t size, Fill fill) {
  aeron_buffer_claim_t space;
  std::int64_t result = 0;
  while ((result = aeron_exclusive_publication_try_claim(publication, size, &space)) < 0)
      [[unlikely]] {
    if (result < AERON_PUBLICATION_ADMIN_ACTION) throw Error("Aeron: the publication failed");
    client.run_driver();
  }
  fill(reinterpret_cast<std::byte*>(space.data));
  aeron_buffer_claim_commit(&space);
}

template <class OnPayload>
[[gnu::always_inline]] inline std::size_t poll_image(aeron_image_t* image, OnPayload on_payload) {
  const auto on_fragment = [](void* state, const std::uint8_t* data, std::size_t size,
                              aeron_header_t*) {
    (*static_cast<OnPayload*>(state))(Bytes(reinterpret_cast<const std::byte*>(data), size));
  };
  return static_cast<std::size_t>(
      aeron_image_poll(image, on_fragment, &on_payload, fragment_limit));
}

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
        : client_(system, runs_driver), publication_(client_.publish(outward_stream)) {}

    [[nodiscard]] Client& client() noexcept { return client_; }

   private:
    Client client_;
    aeron_exclusive_publication_t* publication_;
  };

  class Receiver : public Part {
   public:
    explicit Receiver(const Aeron& system)
        : workload_(system.scene.workload),
          client_(system, system.subscriber_runs_driver()),
          // The driver moves the publisher's limit in steps of a sixteenth of a term.
          fragments_per_upkeep_(system.term_bytes / 16 /
                                (system.scene.plan.payload_bytes + frame_header_bytes)),
          wanted_(system.subscriptions()) {
      for (std::uint32_t subscriber = 0; subscriber < system.subscriptions(); ++subscriber) {
        images_.push_back(client_.subscribe(outward_stream));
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
        poll_image(image, [=, &calls, &wanted = wanted_[subscriber]](Bytes payload) {
          if (!wanted[Stamp{load_word(payload.data())}.key()]) return;
          handler(subscriber, payload);
          ++calls;
        });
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
        : client_(system, false),
          publication_(client_.publish(return_stream)),
          image_(client_.subscribe(outward_stream)) {}

    [[gnu::flatten]] void serve(const Signal& stop) {
      while (!stop.raised()) {
        poll_image(image_, [this](Bytes payload) {
          claim(client_, publication_, payload.size(),
                [=](std::byte* space) { std::memcpy(space, payload.data(), payload.size()); });
        });
      }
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
        : Sender(system, true), image_(this->client().subscribe(return_stream)) {}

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
}

}  // namespace fanwire::bench
