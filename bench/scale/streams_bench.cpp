// Many streams in one engine, each with a publisher and a subscriber, of which one is busy.
#include "harness/resident.hpp"
#include "harness/settings.hpp"
#include "scale/scale.hpp"
#include "scale/usage.hpp"
#include "systems/fanwire.hpp"

namespace fanwire::bench {
namespace {

/// The last is the busy one.
std::vector<std::string> stream_names(std::uint32_t count) {
  std::vector<std::string> names;
  for (std::uint32_t stream = 1; stream < count; ++stream) names.push_back(key_name(stream));
  names.emplace_back(stream_name);
  return names;
}

/// The quiet streams' clients. Each stream carries one message, which must come back.
class QuietClients {
 public:
  QuietClients(const std::vector<std::string>& names, const std::filesystem::path& dir) {
    const auto quiet = std::span(names).first(names.size() - 1);
    for (const std::string& name : quiet) {
      poller_.subscribe(name, {.tag = publishers_.size(), .dir = dir});
      check(publishers_.emplace_back(name, PublisherOptions{.dir = dir}).publish("key", name));
    }
    for (std::size_t left = quiet.size(); left > 0 && poller_.wait();) {
      poller_.poll([&](const Message& message) {
        if (message.text() != quiet[message.tag]) throw Error("a message is in the wrong stream");
        --left;
      });
    }
  }

 private:
  Poller poller_;
  std::vector<Publisher> publishers_;
};

/// With default options: what the streams hold, and what they cost while nothing is published.
Figures hold_streams(std::uint32_t count) {
  const std::vector<std::string> names = stream_names(std::max(2U, scaled(count)));
  const Shared<Stage> stage;
  Round round(sustained_round_limit);
  round.start("engine", [&] {
    raise_descriptor_limit();
    Figures figures;
    Engine engine({.dir = round.dir()});
    figures["open_ns"] = ns_of([&] {
      for (const std::string& name : names) engine.open(name, {.accept_publishers = true});
      settle();
    });
    stage->opened.raise();
    run_side_by_side([&] { run_until(stage->done, engine); },
                     [&] {
                       const std::chrono::milliseconds span(scaled(2000));
                       stage->sent.wait();
                       std::this_thread::sleep_for(span);  // Until the messages are flushed.
                       const double before_ns = others_cpu_ns();
                       const double ns = ns_of([&] { std::this_thread::sleep_for(span); });
                       figures["cores"] = (others_cpu_ns() - before_ns) / ns;
                       figures["threads"] = thread_count();
                       figures["descriptors"] = descriptor_count();
                       figures["bytes"] = static_cast<double>(resident_bytes());
                       figures["disk_bytes"] = disk_bytes(round.dir());
                       stage->done.raise();
                     });
    figures["close_ns"] = ns_of([&] { engine.close(); });
    return figures;
  });
  round.start_bystander("clients", [&] {
    raise_descriptor_limit();
    stage->opened.wait();
    const QuietClients clients(names, round.dir());
    stage->sent.raise();
    pause();
  });
  return round.finish();
}

/// `latency/daemon`, with the quiet streams in the same engine.
struct Crowded : Fanwire {
  using Fanwire::Fanwire;

  class Echo : public Part {
   public:
    explicit Echo(const Crowded& system) : engine_(pinned_engine(system.scene.round.dir())) {
      raise_descriptor_limit();
      for (const std::string& name : system.names) {
        StreamOptions options =
            name == stream_name ? stream_options(system.scene.plan) : StreamOptions();
        options.accept_publishers = true;
        streams_.push_back(&engine_.open(name, options));
      }
      define_keys(*streams_.back());
      system.scene.stage->opened.raise();
    }
    void upkeep() noexcept {
      for (Stream* stream : streams_) stream->poll();
    }
    void serve(const Signal& stop) { run_until(stop, engine_); }

   private:
    Engine engine_;
    std::vector<Stream*> streams_;
  };

  struct Caller : Fanwire::Caller, QuietClients {
    explicit Caller(const Crowded& system)
        : Fanwire::Caller(system), QuietClients(system.names, system.scene.round.dir()) {}
  };

  static inline std::vector<std::string> names;  // A system is made from its scene alone.
};

Figures busy_stream_latency(std::uint32_t count) {
  raise_descriptor_limit();
  Crowded::names = stream_names(std::max(2U, scaled(count)));
  return round_trip<Crowded>(latency_plan({}, small_payload_bytes));
}

}  // namespace

void add_stream_cases(Catalog& catalog) {
  add_sizes(catalog, "streams", {10, 100}, hold_streams);
  add_sizes(catalog, "busy-stream", {10, 100}, busy_stream_latency);
}

}  // namespace fanwire::bench
