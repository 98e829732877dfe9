// Latency between the cores of one host.
#include <future>

#include "latency/traffic.hpp"
#include "output.hpp"
#include "scratch_dir.hpp"

namespace fanwire::cli::latency {
namespace {

constexpr std::uint64_t probe_rate = 100'000;
constexpr std::string_view stream_name = "latency";

/// Threads, one for each CPU, that start a timetable together and give up together.
class Crew {
 public:
  Crew(const std::vector<unsigned>& cpus, Timetable& timetable)
      : cpus_(cpus), timetable_(timetable) {}

  /// Calls `work(member)` on each thread, and adds up what they return. The first that throws
  /// cancels the others, and its exception is passed on.
  Histogram run(const std::function<Histogram(std::size_t)>& work) {
    std::vector<std::future<Histogram>> parts;
    try {
      while (parts.size() < cpus_.size()) {
        parts.push_back(std::async(std::launch::async, [this, &work, member = parts.size()] {
          try {
            return work(member);
          } catch (...) {
            cancel();
            throw;
          }
        }));
      }
    } catch (...) {
      cancel();
      throw;
    }
    Histogram sum;
    for (auto& part : parts) sum.add(part.get());
    throw_if_stopped();
    return sum;
  }

  /// Each member calls it once it is set up, so that the helper threads that it has started by
  /// then are not pinned with it.
  void begin(std::size_t member) {
    pin_thread(cpus_[member]);
    // Sequentially consistent: the timetable is written before `started_`, and read after it.
    if (++ready_ == cpus_.size()) {
      timetable_.start();
      started_ = true;
    }
    while (!started_ && going()) std::this_thread::sleep_for(std::chrono::microseconds(50));
  }

  void cancel() noexcept { cancelled_ = true; }
  [[nodiscard]] bool going() const noexcept { return !cancelled_ && !stop_requested(); }

 private:
  const std::vector<unsigned>& cpus_;
  Timetable& timetable_;
  std::atomic<std::size_t> ready_{0};
  std::atomic<bool> started_{false};
  alignas(128) std::atomic<bool> cancelled_{false};
};

class LocalRig final : public Rig {
 public:
  LocalRig(std::filesystem::path dir, std::vector<unsigned> cpus, Wait wait)
      : dir_(std::move(dir)), cpus_(std::move(cpus)), wait_(wait) {}

  /// One cache line, written when each message would be due.
  Histogram floor(std::chrono::nanoseconds duration) override {
    // Relaxed: it carries nothing but itself.
    struct alignas(128) {
      std::atomic<std::uint32_t> sent{0};
    } line;
    Timetable timetable(probe_rate, duration);
    const std::vector pair{cpus_[0], cpus_[1]};
    Crew crew(pair, timetable);
    return crew.run([&](std::size_t member) {
      Histogram seen;
      crew.begin(member);
      for (std::uint32_t index = 0; index < timetable.messages() && crew.going(); ++index) {
        if (member == 0) {
          spin_until(timetable.due(index));
          line.sent.store(index + 1, std::memory_order_relaxed);
        } else {
          while (line.sent.load(std::memory_order_relaxed) <= index && crew.going()) {
          }
          timetable.time(index, seen);
        }
      }
      return seen;
    });
  }

  std::optional<Histogram> run(const Load& load) override {
    constexpr std::size_t record_overhead_bytes = 32;
    const ScratchDir scratch(dir_);
    Timetable timetable(load.rate, load.duration);
    Engine engine({.dir = scratch.path(), .cpu = cpus_[0], .log = report});
    Stream& stream = engine.open(
        stream_name, room_for(static_cast<double>(timetable.messages() *
                                                  (load.payload_bytes + record_overhead_bytes))));
    std::vector<unsigned> cpus = cpus_;
    cpus.resize(std::min<std::size_t>(cpus.size(), 1 + load.subscribers));
    Crew crew(cpus, timetable);

    const auto publish = [&] {
      Sender sender(stream, load, timetable, 0);
      crew.begin(0);
      while (!sender.done() && crew.going()) sender.poll();
      return Histogram();
    };
    const auto subscribe = [&](std::size_t member) {
      Receivers receivers(load, timetable, 0, wait_);
      for (std::size_t next = member - 1; next < load.subscribers && crew.going();
           next += cpus.size() - 1) {
        receivers.subscribe(static_cast<std::uint32_t>(next), stream_name, {.dir = scratch.path()});
      }
      while (!receivers.all_live() && crew.going()) {
        if (receivers.poll() == 0) std::this_thread::sleep_for(std::chrono::microseconds(50));
      }
      crew.begin(member);
      receive(receivers, crew);
      return receivers.histogram();
    };
    Histogram all =
        crew.run([&](std::size_t member) { return member == 0 ? publish() : subscribe(member); });
    if (crew.going()) return all;
    throw_if_stopped();
    return std::nullopt;
  }

 private:
  void receive(Receivers& receivers, Crew& crew) const {
    // Reading the clock at every poll would delay the next.
    const unsigned polls_per_look = wait_ == Wait::spin ? 1024 : 1;
    while (!receivers.has_all() && crew.going()) {
      if (receivers.overwhelmed()) return crew.cancel();
      for (unsigned polls = 0; polls < polls_per_look; ++polls) {
        if (receivers.poll() == 0 && wait_ != Wait::spin) receivers.wait();
      }
    }
  }

  std::filesystem::path dir_;
  std::vector<unsigned> cpus_;
  Wait wait_;
};

}  // namespace

Histogram measure_jitter(const std::vector<unsigned>& cpus, std::chrono::nanoseconds duration) {
  Timetable timetable(probe_rate, duration);
  Crew crew(cpus, timetable);
  return crew.run([&](std::size_t member) {
    Histogram late;
    crew.begin(member);
    for (std::uint32_t index = 0; index < timetable.messages() && crew.going(); ++index) {
      spin_until(timetable.due(index));
      timetable.time(index, late);
    }
    return late;
  });
}

std::unique_ptr<Rig> make_local_rig(const std::filesystem::path& dir,
                                    const std::vector<unsigned>& cpus, Wait wait) {
  return std::make_unique<LocalRig>(dir, cpus, wait);
}

}  // namespace fanwire::cli::latency
