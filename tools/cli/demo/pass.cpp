#include "demo/pass.hpp"

#include <future>
#include <thread>

#include "demo/stop.hpp"
#include "host/port_input.hpp"
#include "output.hpp"
#include "port/dpdk_port.hpp"

namespace fanwire::cli::demo {
namespace {

/// Stands in for the exchange. It runs on the engine's thread, so that two cores are enough.
class Sender final : public Input {
 public:
  Sender(const Plan& plan, const Pass& pass, port::DpdkDevice& device, port::Port& far_end,
         Engine& engine)
      : sleeps_(plan.one_cpu),
        pass_(pass),
        device_(device),
        far_end_(far_end),
        engine_(engine),
        departures_(pass.paced() ? pass.packets.size() : 1) {}

  std::size_t poll() override {
    if (sent_ == pass_.packets.size()) {
      if (far_end_.counters().frames == sent_) engine_.stop();
      return 0;
    }
    if (sent_ < departures_.size()) {
      const TimeNs now = now_ns();
      if (now < due_) {
        if (sleeps_) std::this_thread::sleep_for(std::chrono::nanoseconds(due_ - now));
        return 0;
      }
      departures_[sent_] = now;
      due_ = now + pass_.interval_ns;
    }
    const std::size_t count = device_.send(pass_.paced() ? pass_.packets.subspan(sent_, 1)
                                                         : pass_.packets.subspan(sent_));
    sent_ += count;
    return count;
  }

  Wakeup wakeup() override {
    return {.within = std::chrono::nanoseconds(std::max<TimeNs>(due_ - now_ns(), 0))};
  }

  [[nodiscard]] const std::vector<TimeNs>& departures() const { return departures_; }

 private:
  bool sleeps_;
  const Pass& pass_;
  port::DpdkDevice& device_;
  port::Port& far_end_;
  Engine& engine_;
  std::vector<TimeNs> departures_;
  std::size_t sent_ = 0;
  TimeNs due_ = 0;
};

StreamOptions room_for(const Pass& pass) {
  constexpr std::size_t record_overhead_bytes = 32;
  StreamOptions options{.segment_bytes = std::size_t{16} << 20};
  for (const SentMessage& message : pass.messages) {
    options.prepare_bytes += record_overhead_bytes + message.payload.size();
  }
  return options;
}

}  // namespace

Outcome run_pass(const Plan& plan, const Pass& pass, port::DpdkRingPair& cable,
                 const SubscriberProcess& subscribers) {
  Engine engine({.dir = plan.dir,
                 .cpu = plan.engine_cpu,
                 .idle = plan.one_cpu ? Idle::adaptive : Idle::spin,
                 .log = report});
  Stream& stream = engine.open(pass.stream, room_for(pass));
  // The packets are in order, so nothing is worth waiting for, and reading the file has already
  // reported its holes.
  feed::FeedHandler handler(stream, {.reorder_wait = {},
                                     .session_wait = {},
                                     .trust_sessions = true,
                                     .log = [](std::string_view) {}});
  port::DpdkPort port(cable.receiver());
  host::PortInput input(port, handler, stream);
  Sender sender(plan, pass, cable.sender(), port, engine);
  subscribers.subscribe();

  // A thread of its own, so that this one stays unpinned for the next engine's threads to inherit.
  const OnStopSignal on_stop([&engine] { engine.stop(); });
  std::async(std::launch::async, [&] {
    engine.run(std::array<Input*, 2>{&sender, &input});
    handler.finish();
  }).get();
  throw_if_stopped();
  return {subscribers.collect(pass), sender.departures(), stream.last_sequence(),
          handler.totals().gaps};
}

}  // namespace fanwire::cli::demo
