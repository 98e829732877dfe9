// What the sequencer's thread asks of the kernel and of malloc in a minute of everything that a
// stream goes through: rolls, flushes, retention, new keys, and subscribers who come and go.
#include "fanout/hot_path.hpp"

#include <sys/eventfd.h>

#include <charconv>

#include "fanout/thread_watch.hpp"
#include "harness/settings.hpp"
#include "systems/fanwire.hpp"

namespace fanwire::bench {
namespace {

using namespace std::chrono_literals;

constexpr std::uint32_t message_period_ns = 1000;
constexpr std::string_view new_key_prefix = "new";

/// The name of a key that appears during the round. It allocates nothing.
class NewKey {
 public:
  explicit NewKey(std::uint32_t number)
      : end_(std::to_chars(std::ranges::copy(new_key_prefix, text_.data()).out, &text_.back(),
                           number)
                 .ptr) {}
  [[nodiscard]] std::string_view text() const noexcept { return {text_.data(), end_}; }

 private:
  std::array<char, 16> text_{};
  const char* end_;
};

struct Minute {
  Minute() {
    for (std::uint32_t key = 0; key < key_count; ++key) names.push_back(key_name(key));
  }

  /// A shortened round has smaller segments, so that it still rolls and trims, and has them all
  /// prepared, so that a slow disk cannot make the writer wait.
  [[nodiscard]] StreamOptions options() const {
    StreamOptions options = stream_options(scene.plan);
    if (const std::size_t segment = scaled(options.segment_bytes);
        segment < options.segment_bytes) {
      options.segment_bytes = std::max(segment, segment_bytes_min);
      options.retain.bytes = scaled(options.retain.bytes);
      options.prepare_bytes =
          (scene.plan.messages + 2 * new_keys) * scene.plan.record_bytes() + 2 * segment_bytes_min;
    }
    options.accept_publishers = true;
    return options;
  }

  /// `wait(ticks)` returns at about that time.
  template <class Target, class Wait>
  void publish_all(Target& target, Wait wait) const {
    const std::uint32_t messages = scene.plan.messages;
    const Script script = scene.workload.script();
    const Schedule schedule{ticks(), period};
    std::uint32_t new_key = 0;
    for (std::uint32_t index = 0; index < messages;) {
      wait(schedule.due(index));
      auto batch = target.batch();
      for (const std::uint32_t end = index + burst_messages; index != end; ++index) {
        publish<small_payload_bytes>(batch, std::string_view(names[script[index].key()]),
                                     script[index]);
      }
      for (; new_key < std::uint64_t{new_keys} * index / messages; ++new_key) {
        publish<small_payload_bytes>(batch, NewKey(new_key).text(), {new_key});
      }
    }
  }

  Scene scene{{.audience = {64, true},
               .messages = whole_bursts(60'000'000),
               .parked = true,
               .sustained = true}};
  // Even a shortened round outgrows the room that a stream starts with.
  std::uint32_t new_keys = std::max(scaled(600'000), 60'000U);
  Ticks period = to_ticks(message_period_ns);
  std::vector<std::string> names;
  Shared<Signal> visitors_ready;
  Shared<Signal> begun;
  Shared<Signal> visitors_gone;
};

/// Known keys, keys still to come and a prefix. One in four wants so much that its ring fills.
SubscribeOptions visitor(const Minute& minute, std::uint32_t visit, std::uint32_t next_new_key) {
  SubscribeOptions options{.prefixes = {std::string(NewKey(next_new_key / 1000 + 1).text())},
                           .dir = minute.scene.round.dir()};
  for (std::uint32_t key = visit % 4; key < key_count; key += visit % 4 == 0 ? 1 : 97) {
    options.keys.push_back(minute.names[key]);
  }
  for (std::uint32_t ahead = 100; ahead < 100'000; ahead += 1000) {
    options.keys.emplace_back(NewKey(next_new_key + ahead).text());
  }
  return options;
}

/// One subscriber stays, and checks every new key's message. Others come and go.
Figures come_and_go(const Minute& minute) {
  unpin_thread(cpus().publisher);
  minute.scene.stage->opened.wait();
  const std::filesystem::path& dir = minute.scene.round.dir();
  Subscriber resident(stream_name, {.prefixes = {std::string(new_key_prefix)}, .dir = dir});
  await_caught_up(resident, 1);
  minute.visitors_ready->raise();
  minute.begun->wait();
  std::uint32_t seen = 0;
  const auto check_new_key = [&](const Message& message) {
    if (message.key() != NewKey(seen++).text()) throw Error("a new key's message was lost");
  };
  std::uint32_t visits = 0;
  for (; seen < minute.new_keys; ++visits) {
    Subscriber guest(stream_name, visitor(minute, visits, seen));
    for (int look = 0; look < 2; ++look) {
      std::this_thread::sleep_for(20ms);
      for (int polls = 0; polls < 100 && guest.poll([](const Message&) {}) != 0;) ++polls;
    }
    while (resident.poll(check_new_key) != 0) {
    }
  }
  const StreamStat stat = read_stat(stream_name, dir);
  minute.visitors_gone->raise();
  return {{"visits", visits},
          {"keys", static_cast<double>(stat.keys)},
          {"rings_filled", static_cast<double>(stat.counters.at("rings_filled"))},
          {"removed", static_cast<double>(read_range(stream_name, dir).first_seq - 1)}};
}

/// `sequence(engine, stream)` is the sequencer for the whole round, and returns its watch's
/// figures.
template <class Sequence>
Figures play(Minute& minute, Sequence sequence) {
  Scene& scene = minute.scene;
  scene.round.start("engine", [&] {
    Engine engine(pinned_engine(scene.round.dir()));
    Stream& stream = engine.open(stream_name, minute.options());
    define_keys(stream);
    engine.pin();
    scene.stage->opened.raise();
    minute.visitors_ready->wait();
    scene.stage->begin_leading();
    Figures figures = sequence(engine, stream);
    scene.stage->sent.raise();
    figures.merge(scene.stage->end_leading());
    scene.stage->done.wait();
    minute.visitors_gone->wait();
    return figures;
  });
  scene.round.start("subscribers", [&] {
    Fanwire system(scene);
    return play_subscriber(system, scene);
  });
  scene.round.start("visitors", [&] { return come_and_go(minute); });
  return scene.round.finish();
}

Figures embedded() {
  Minute minute;
  return play(minute, [&](Engine& /*engine*/, Stream& stream) {
    minute.begun->raise();
    ThreadWatch watch;
    minute.publish_all(stream, spin_until);
    return watch.finish();
  });
}

/// Watches Engine::run from its first poll until a signal.
class Watching final : public Input {
 public:
  Watching(Engine& engine, Signal& begun, const Signal& over)
      : engine_(engine), begun_(begun), over_(over) {}

  std::size_t poll() override {
    const bool over = over_.raised();  // First, so that its own page faults before the watch.
    if (!watch_) {
      begun_.raise();
      watch_.emplace();
    } else if (over && figures.empty()) {
      figures = watch_->finish();
      engine_.stop();
    }
    return 0;
  }
  Wakeup wakeup() override { return {}; }

  Figures figures;

 private:
  Engine& engine_;
  Signal& begun_;
  const Signal& over_;
  std::optional<ThreadWatch> watch_;
};

Figures in_engine_run() {
  Minute minute;
  const Shared<Signal> published;
  minute.scene.round.start("publisher", [&]() -> Figures {
    unpin_thread(cpus().publisher);
    minute.begun->wait();
    {
      Publisher publisher(stream_name, {.dir = minute.scene.round.dir()});
      minute.publish_all(publisher, [](Ticks due) {
        while (ticks() < due) std::this_thread::sleep_for(200us);
      });
      check(publisher.flush());
    }
    std::this_thread::sleep_for(10ms);  // So that its leaving is watched too.
    published->raise();
    return {};
  });
  return play(minute, [&](Engine& engine, Stream& /*stream*/) {
    Watching watching(engine, *minute.begun, *published);
    engine.run(std::array<Input*, 1>{&watching});
    return watching.figures;
  });
}

/// Does each of the things that a watch counts, so that a zero from it means something.
Figures planted() {
  Round round;
  round.start("planter", [&] {
    Engine engine({.dir = round.dir()});
    Stream& stream = engine.open(stream_name, {.segment_bytes = segment_bytes_min});
    const File event(checked(eventfd(0, EFD_CLOEXEC), "make an eventfd"));
    Figures figures;
    // The first time, the code's own pages fault too.
    for (int time = 0; time < 2; ++time) {
      const Shared<std::byte> fresh;
      checked(madvise(&*fresh, 1, MADV_DONTNEED), "unmap a page");
      check(stream.publish(KeyId::keyless, "to the disk"));
      check(stream.flush());
      ThreadWatch watch;
      *static_cast<volatile std::byte*>(&*fresh) = {};
      check(stream.publish(KeyId::keyless, "to the same page"));
      void* volatile block = std::malloc(1);
      eventfd_write(event.descriptor(), 1);
      getppid();
      figures = watch.finish();
      std::free(block);
    }
    return figures;
  });
  return round.finish();
}

}  // namespace

void add_hot_path_cases(Catalog& catalog) {
  catalog.add("hot-path/embedded/fanwire", embedded);
  catalog.add("hot-path/run/fanwire", in_engine_run);
  catalog.add("hot-path/planted/fanwire", planted);
}

}  // namespace fanwire::bench
