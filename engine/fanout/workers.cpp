#include "fanout/workers.hpp"

namespace fanwire::fanout {

Workers::Worker::Worker(const Ground& ground, journal::SharedMark& progress)
    : shard(ground, progress, [this] { summon(); }) {}

void Workers::Worker::summon() noexcept {
  for_bursts.fence_and_wake();
  for_commands.fence_and_wake();
}

Workers::Workers(const Ground& ground, std::span<journal::LoneMark> progress, bool sleep)
    : placement_(ground.placement), sleep_(sleep) {
  for (journal::SharedMark& mark : progress) {
    workers_.push_back(std::make_unique<Worker>(ground, mark));
  }
  try {
    for (const auto& worker : workers_) {
      worker->thread = placement_.start_worker("fw-worker", [this, &own = *worker] { run(own); });
    }
  } catch (...) {
    stop();
    throw;
  }
}

void Workers::stop() noexcept {
  for (const auto& worker : workers_) {
    worker->stopping = true;
    worker->summon();
    if (worker->thread.joinable()) worker->thread.join();
  }
}

void Workers::prompt() noexcept {
  for (const auto& worker : workers_) {
    if (!worker->shard.behind()) continue;
    worker->prompted = true;
    worker->for_commands.fence_and_wake();
  }
}

void Workers::run(Worker& worker) noexcept {
  while (!worker.stopping) {
    if (worker.shard.has_audience()) {
      await_burst(worker);
    } else {
      const auto called = [&] { return worker.summoned() || worker.prompted; };
      // A subscription is many commands in a row.
      if (!base::spin_before_sleeping(called)) worker.for_commands.await(called);
      worker.prompted = false;
    }
    worker.shard.step();
  }
}

void Workers::await_burst(Worker& worker) noexcept {
  const auto has_work = [&] { return worker.shard.behind() || worker.summoned(); };
  if (!sleep_) {
    while (!base::spin_until(has_work, base::spin_before_sleep)) {
      if (placement_.workers_share_cpus()) std::this_thread::yield();
    }
    return;
  }
  if (base::spin_before_sleeping(has_work)) return;
  worker.for_bursts.await(has_work);
  // It may be the one that was woken for all of them.
  base::full_fence();
  for (const auto& other : workers_) {
    if (other->overslept()) other->for_bursts.wake();
  }
}

}  // namespace fanwire::fanout
