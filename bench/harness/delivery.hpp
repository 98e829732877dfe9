// The rounds that every system runs: one way, and there and back.
//
// A system is made from a Scene before the round forks, and has these parts, each made from it in
// its own process. A constructor returns once messages would flow.
//   Sender    `send<Size>(Stamp)`, and `send_burst<Size>(Script, first)` if it can batch.
//             `carry()`, if it has one, is called from its last message until that has arrived.
//   Receiver  `poll(handler)` calls `handler(subscriber, payload)` and returns how often it did;
//             `wait()` is called when that was never.
//   Echo      `serve(stop)` returns a Caller's messages until `stop` is raised.
//   Caller    is both a Sender and a Receiver.
// Each has `upkeep()`, which the harness calls at times when it delays no message.
#pragma once

#include <sys/resource.h>

#include "harness/checker.hpp"
#include "harness/plan.hpp"
#include "harness/samples.hpp"
#include "harness/stage.hpp"

namespace fanwire::bench {

struct Scene {
  explicit Scene(const Plan& round_plan)
      : plan(round_plan),
        workload(plan.audience, plan.messages, plan.timed()),
        round(plan.sustained ? sustained_round_limit : short_round_limit) {}

  Plan plan;
  Workload workload;
  Shared<Stage> stage;
  Round round;
};

/// The defaults of a system's parts.
struct Part {
  static void upkeep() noexcept {}
  static void wait() noexcept {}
  /// What a Receiver's system can tell about a round, once the clock has stopped.
  [[nodiscard]] static Figures figures() { return {}; }
};

/// Calls `action.operator()<Size>()`, so that the generator is compiled for its payload's size.
template <class Action>
void with_size(const Plan& plan, Action action) {
  if (plan.payload_bytes == small_payload_bytes) {
    action.template operator()<small_payload_bytes>();
  } else {
    action.template operator()<large_payload_bytes>();
  }
}

template <std::size_t Size, class Sender>
[[gnu::noinline, gnu::flatten]] void send_bursts(Sender& sender, const Workload& workload) {
  const Script script = workload.script();
  const std::uint32_t messages = workload.messages();
  for (std::uint32_t first = 0; first < messages; first += burst_messages) {
    if constexpr (requires { sender.template send_burst<Size>(script, first); }) {
      sender.template send_burst<Size>(script, first);
    } else {
      for (std::uint32_t index = first; index != first + burst_messages; ++index) {
        sender.template send<Size>(script[index]);
      }
    }
  }
}

/// Calls `after_each()` when a message has been sent.
template <std::size_t Size, class Sender, class AfterEach>
[[gnu::noinline, gnu::flatten]] void send_on_schedule(Sender& sender, const Workload& workload,
                                                      Schedule schedule, AfterEach after_each) {
  constexpr std::uint32_t messages_per_upkeep = 16;
  for (std::uint32_t index = 0; index < workload.messages(); ++index) {
    const Stamp stamp = workload.stamp(index);
    const Ticks due = schedule.due(index);
    if (index % messages_per_upkeep == 0) {
      spin_until(due - schedule.period / 4);
      sender.upkeep();
    }
    spin_until(due);
    sender.template send<Size>(stamp);
    after_each();
  }
}

/// Polls until there have been `wanted` calls, or until none has come for seconds though `sent` is
/// raised. Returns how many there were.
template <class Receiver, class Handler>
[[gnu::noinline, gnu::flatten]] std::uint64_t receive(Receiver& receiver, Handler handler,
                                                      std::uint64_t wanted, const Signal& sent) {
  constexpr std::uint32_t polls_per_look = 1U << 14;
  constexpr double patience_ns = 3e9;
  std::uint64_t calls = 0;
  std::uint32_t empty_polls = 0;
  Ticks deadline = 0;
  while (calls < wanted) {
    const std::size_t more = receiver.poll(handler);
    if (more != 0) {
      calls += more;
      empty_polls = 0;
      deadline = 0;
      continue;
    }
    receiver.wait();
    if (++empty_polls % polls_per_look == 0 && sent.raised()) [[unlikely]] {
      if (deadline == 0) deadline = ticks() + to_ticks(patience_ns);
      if (ticks() > deadline) break;
    }
  }
  return calls;
}

/// Counts what still comes, until shortly after the last message was sent. Nothing should.
template <class Receiver>
std::uint64_t count_strays(Receiver& receiver, const Signal& sent) {
  std::uint64_t strays = 0;
  const auto poll = [&] { strays += receiver.poll([](std::uint64_t, Bytes) {}); };
  while (!sent.raised()) poll();
  const Ticks end = ticks() + to_ticks(500'000);
  while (ticks() < end) poll();
  poll();
  return strays;
}

/// Checks a message, and reads the clock if this subscriber is its timer.
struct TimingHandler {
  Digests::Handler check;
  Schedule schedule;
  Samples* samples;

  [[gnu::always_inline]] void operator()(std::uint64_t subscriber, Bytes payload) const noexcept {
    check(subscriber, payload);
    const Stamp stamp{load_word(payload.data())};
    if (stamp.timer() == subscriber) {
      samples->add(ticks_after_loads() - schedule.due(stamp.index()));
    }
  }
};

[[nodiscard]] inline double times_slept() {
  rusage usage{};
  checked(getrusage(RUSAGE_THREAD, &usage), "read a thread's usage");
  return static_cast<double>(usage.ru_nvcsw);
}

[[nodiscard]] inline Figures outcome(const Plan& plan, Samples& samples, Ticks span) {
  if (plan.timed()) return samples.percentiles();
  return {{"per_second", per_second(plan.messages, span)}};
}

template <class System>
Figures play_publisher(System& system, const Scene& scene) {
  Stage& stage = *scene.stage;
  typename System::Sender sender(system);
  const Schedule schedule{stage.begin_leading([&] { sender.upkeep(); }),
                          to_ticks(scene.plan.period_ns)};
  with_size(scene.plan, [&]<std::size_t Size> {
    if (scene.plan.timed()) return send_on_schedule<Size>(sender, scene.workload, schedule, [] {});
    spin_until(schedule.start);
    send_bursts<Size>(sender, scene.workload);
  });
  stage.sent.raise();
  if constexpr (requires { sender.carry(); }) {
    while (!stage.received.raised()) sender.carry();
  }
  Figures figures = stage.end_leading();
  if constexpr (requires { sender.figures(); }) figures.merge(sender.figures());
  stage.done.wait();
  return figures;
}

template <class System>
Figures play_subscriber(System& system, const Scene& scene) {
  const Plan& plan = scene.plan;
  const std::uint64_t wanted = scene.workload.deliveries();
  Stage& stage = *scene.stage;
  Digests digests(plan.audience.subscribers);
  Samples samples(plan.timed() ? plan.messages : 0);
  typename System::Receiver receiver(system);
  const Schedule schedule{stage.begin_following([&] { receiver.upkeep(); }),
                          to_ticks(plan.period_ns)};
  const double slept_before = times_slept();
  std::uint64_t calls =
      plan.timed() ? receive(receiver, TimingHandler{digests.handler(), schedule, &samples}, wanted,
                             stage.sent)
                   : receive(receiver, digests.handler(), wanted, stage.sent);
  const Ticks end = ticks_after_loads();
  const double slept = times_slept() - slept_before;
  stage.received.raise();
  calls += count_strays(receiver, stage.sent);
  stage.end_following();
  Figures figures = receiver.figures();
  stage.done.raise();

  require_count(calls, wanted);
  digests.require_equal(Digests(scene.workload));
  figures.merge(outcome(plan, samples, end - schedule.start));
  if (plan.parked && plan.timed()) figures["sleeps_per_message"] = slept / plan.messages;
  return figures;
}

/// Latency if the plan is timed, else rate.
template <class System>
Figures one_way(const Plan& plan) {
  Scene scene(plan);
  System system(scene);
  scene.round.start("publisher", [&] { return play_publisher(system, scene); });
  scene.round.start("subscriber", [&] { return play_subscriber(system, scene); });
  return scene.round.finish();
}

template <class System>
Figures play_caller(System& system, const Scene& scene) {
  Stage& stage = *scene.stage;
  Digests digests(1);
  Samples samples(scene.plan.messages);
  typename System::Caller caller(system);
  const Schedule schedule{stage.begin_following([&] { caller.upkeep(); }),
                          to_ticks(scene.plan.period_ns)};
  const TimingHandler handler{digests.handler(), schedule, &samples};
  std::uint64_t calls = 0;
  with_size(scene.plan, [&]<std::size_t Size> {
    send_on_schedule<Size>(caller, scene.workload, schedule, [&] {
      const std::uint64_t before = calls;
      while (calls == before) calls += caller.poll(handler);
    });
  });
  stage.sent.raise();
  calls += count_strays(caller, stage.sent);
  stage.done.raise();
  stage.end_following();

  require_count(calls, scene.plan.messages);
  digests.require_equal(Digests(scene.workload));
  return samples.percentiles();
}

/// Latency from a caller, through another process and back.
template <class System>
Figures round_trip(const Plan& plan) {
  Scene scene(plan);
  System system(scene);
  const Shared<Signal> hung_up;
  scene.round.start("echo", [&] {
    typename System::Echo echo(system);
    scene.stage->begin_leading([&] { echo.upkeep(); });
    echo.serve(scene.stage->done);
    Figures figures = scene.stage->end_leading();
    hung_up->wait([&] { echo.upkeep(); });
    return figures;
  });
  scene.round.start("caller", [&] {
    Figures figures = play_caller(system, scene);
    hung_up->raise();
    return figures;
  });
  return scene.round.finish();
}

}  // namespace fanwire::bench
