// The C API as a system of the harness. Every call goes through the shared library.
#include <fanwire/inline.h>

#include <deque>

#include "cases.hpp"
#include "systems/fanwire_history.hpp"

namespace fanwire::bench {
namespace {

[[noreturn, gnu::noinline]] void fail() { throw Error(fanwire_last_error()); }

void require(fanwire_status status) {
  if (status != FANWIRE_OK) fail();
}

Bytes payload_of(const fanwire_message& message) {
  return as_bytes({message.payload.data, message.payload.size});
}

enum class Polling : std::uint8_t { by_run, by_message };

template <Polling How>
class CPoller : public Part {
 public:
  CPoller() { require(fanwire_poller_create(FANWIRE_WAIT_SPIN, &poller_)); }
  CPoller(const CPoller&) = delete;
  CPoller& operator=(const CPoller&) = delete;
  ~CPoller() { fanwire_poller_close(poller_); }

  void subscribe(const std::filesystem::path& dir, fanwire_subscribe_options options) {
    options.dir = dir.c_str();
    require(fanwire_subscribe(poller_, std::string(stream_name).c_str(), &options, nullptr));
  }

  template <class Handler>
  std::size_t poll(Handler handler) {
    Context<Handler> context{{}, handler};
    std::size_t calls = 0;
    require(How == Polling::by_run
                ? fanwire_poll_runs(poller_, on_run<Handler>, on_event, &context, &calls)
                : fanwire_poll(poller_, on_message<Handler>, on_event, &context, &calls));
    caught_up_ += context.events.caught_up;
    return calls - context.events.all;
  }

  [[nodiscard]] bool done() const { return fanwire_poller_done(poller_); }
  [[nodiscard]] std::size_t caught_up() const { return caught_up_; }

 private:
  struct Events {
    std::size_t all = 0;
    std::size_t caught_up = 0;
  };
  template <class Handler>
  struct Context {
    Events events;  // First, for on_event.
    Handler handler;
  };

  template <class Handler>
  static void on_message(void* context, const fanwire_message* message) {
    static_cast<Context<Handler>*>(context)->handler(message->tag, payload_of(*message));
  }

  template <class Handler>
  [[gnu::flatten]] static void on_run(void* context, const fanwire_run* run) {
    Context<Handler> local = *static_cast<Context<Handler>*>(context);
    fanwire_run_each(run, on_message<Handler>, &local);
  }

  // A loss shows in the round's count.
  static void on_event(void* context, const fanwire_event* event) {
    Events& events = *static_cast<Events*>(context);
    ++events.all;
    if (event->kind == FANWIRE_EVENT_CAUGHT_UP) ++events.caught_up;
  }

  fanwire_poller* poller_ = nullptr;
  std::size_t caught_up_ = 0;
};

/// Writes messages in an array of its own, which `Derived::publish_array` then publishes.
template <class Derived>
class ArraySender : public Part {
 public:
  template <std::size_t Size>
  void send(Stamp stamp) {
    send_all<Size, 1>([=](std::uint32_t) { return stamp; });
  }

  template <std::size_t Size>
  void send_burst(Script script, std::uint32_t first) {
    send_all<Size, burst_messages>([=](std::uint32_t index) { return script[first + index]; });
  }

 protected:
  std::vector<fanwire_key_id> ids = std::vector<fanwire_key_id>(key_count);

 private:
  friend Derived;
  ArraySender() = default;

  template <std::size_t Size, std::uint32_t Count, class StampOf>
  void send_all(StampOf stamp_of) {
    std::array<std::array<std::byte, Size>, Count> payloads;
    std::array<fanwire_key_id, Count> keys;
    const fanwire_key_id* const id_of = ids.data();
    for (std::uint32_t index = 0; index < Count; ++index) {
      const Stamp stamp = stamp_of(index);
      stamp.write<Size>(payloads[index].data());
      keys[index] = id_of[stamp.key()];
    }
    static_cast<Derived*>(this)->publish_array(keys, payloads);
  }
};

/// C++ that publishes by copy.
struct FanwireCopying : Fanwire {
  using Fanwire::Fanwire;

  class Sender : public ArraySender<Sender> {
   public:
    explicit Sender(const FanwireCopying& system) : host_(system) {
      for (std::uint32_t key = 0; key < key_count; ++key) {
        ids[key] = static_cast<fanwire_key_id>(host_.stream().key(key_name(key)));
      }
    }

    void publish_array(const auto& keys, const auto& payloads) {
      Batch batch = host_.stream().batch();
      for (std::size_t index = 0; index < keys.size(); ++index) {
        check(batch.publish(KeyId{keys[index]}, Bytes(payloads[index])));
      }
    }

   private:
    Fanwire::Sender host_;
  };
};

class CArraySender : public ArraySender<CArraySender> {
 public:
  template <class System>
  explicit CArraySender(const System& system) {
    const Scene& scene = system.scene;
    fanwire_engine_options engine = {};
    engine.dir = scene.round.dir().c_str();
    engine.pinned = true;
    engine.cpu = cpus().publisher;
    fanwire_stream_options options = {};
    options.prepare_bytes = stream_options(scene.plan).prepare_bytes;
    require(fanwire_engine_create(&engine, &engine_));
    require(fanwire_engine_open(engine_, std::string(stream_name).c_str(), &options, &stream_));
    for (std::uint32_t key = 0; key < key_count; ++key) {
      require(fanwire_stream_key(stream_, fanwire_text(key_name(key).c_str()), &ids[key]));
    }
    require(fanwire_engine_pin(engine_));
    scene.stage->opened.raise();
  }
  CArraySender(const CArraySender&) = delete;
  CArraySender& operator=(const CArraySender&) = delete;
  ~CArraySender() { fanwire_engine_close(engine_); }

  void publish_array(const auto& keys, const auto& payloads) {
    require(fanwire_stream_publish_array(stream_, keys.data(), payloads.data(), sizeof payloads[0],
                                         keys.size(), 0, nullptr));
  }

  [[nodiscard]] fanwire_stream* stream() const { return stream_; }

 private:
  fanwire_engine* engine_ = nullptr;
  fanwire_stream* stream_ = nullptr;
};

/// Writes in place, as Fanwire::Sender does.
class CSender : public CArraySender {
 public:
  using CArraySender::CArraySender;

  template <std::size_t Size>
  void send(Stamp stamp) {
    claim_all<Size, 1>([=](std::uint32_t) { return stamp; });
  }

  template <std::size_t Size>
  void send_burst(Script script, std::uint32_t first) {
    claim_all<Size, burst_messages>([=](std::uint32_t index) { return script[first + index]; });
  }

 private:
  template <std::size_t Size>
  [[gnu::always_inline]] static void fill(void* stamp, void* space, std::size_t /*size*/) {
    static_cast<const Stamp*>(stamp)->write<Size>(static_cast<std::byte*>(space));
  }

  template <std::size_t Size, std::uint32_t Count, class StampOf>
  void claim_all(StampOf stamp_of) {
    const fanwire_key_id* const id_of = ids.data();
    fanwire_batch batch;
    require(fanwire_batch_begin(&batch, stream(), 0));
    for (std::uint32_t index = 0; index < Count; ++index) {
      Stamp stamp = stamp_of(index);
      require(fanwire_batch_claim(&batch, id_of[stamp.key()], Size, fill<Size>, &stamp));
    }
    fanwire_batch_end(&batch);
  }
};

template <Polling How>
struct CApi : Fanwire {
  using Fanwire::Fanwire;
  using Sender = CSender;

  struct Receiver : CPoller<How> {
    explicit Receiver(const CApi& system) {
      const Scene& scene = system.scene;
      scene.stage->opened.wait();
      for (std::uint32_t each = 0; each < scene.plan.audience.subscribers; ++each) {
        std::deque<std::string> names;
        std::vector<fanwire_bytes> keys;
        for (const std::uint16_t key : scene.workload.keys_of(each)) {
          keys.push_back(fanwire_text(names.emplace_back(key_name(key)).c_str()));
        }
        fanwire_subscribe_options options = {};
        options.keys = keys.data();
        options.key_count = keys.size();
        options.tag = each;
        this->subscribe(scene.round.dir(), options);
      }
      while (this->caught_up() < scene.plan.audience.subscribers) {
        this->poll([](std::uint64_t, Bytes) {});
      }
    }
  };
};

/// A C++ publisher, so that only subscribing differs.
struct CSubscribing : CApi<Polling::by_run> {
  using CApi::CApi;
  using Sender = Fanwire::Sender;
};

struct CCopying : CApi<Polling::by_run> {
  using CApi::CApi;
  using Sender = CArraySender;
};

/// As FanwireFiles is.
template <Polling How>
struct CFiles : FanwireFiles {
  using FanwireFiles::FanwireFiles;

  struct Reader {
    static constexpr bool pinned = true;

    explicit Reader(const CFiles& system) : store(system.dir) {}

    void read(const Query&, Answer& answer) const {
      fanwire_subscribe_options options = {};
      options.from.kind = FANWIRE_AT_EARLIEST;
      options.until.kind = FANWIRE_AT_NOW;
      answer.begin();
      CPoller<How> poller;
      poller.subscribe(store, options);
      while (!poller.done()) poller.poll([&](std::uint64_t, Bytes payload) { answer(payload); });
    }

    std::filesystem::path store;
  };
};

}  // namespace

void add_c_cases(Catalog& catalog) {
  using enum Polling;
  constexpr std::size_t bytes = small_payload_bytes;
  for (const Audience audience : {Audience{1}, Audience{64}, Audience{64, true}}) {
    const Plan rate = rate_plan(audience, bytes, audience.keyed ? 1 : audience.subscribers);
    catalog.add_fan_out("c", one_way<CApi<by_run>>, latency_plan(audience, bytes));
    catalog.add_fan_out("c", one_way<CApi<by_run>>, rate);
  }
  const Plan lone = rate_plan({}, bytes, 1);
  catalog.add_fan_out("c-subscribing", one_way<CSubscribing>, lone);
  catalog.add_fan_out("c-calls", one_way<CApi<by_message>>, lone);
  catalog.add_fan_out("c-copying", one_way<CCopying>, lone);
  catalog.add_fan_out("fanwire-copying", one_way<FanwireCopying>, lone);
  const auto store = std::make_shared<Store>(standard_history(), fill_journal);
  add_queries<CFiles<by_run>>(catalog, "c", store, {Query::Kind::everything});
  add_queries<CFiles<by_message>>(catalog, "c-calls", store, {Query::Kind::everything});
}

}  // namespace fanwire::bench
