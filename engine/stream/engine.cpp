#include "fanwire/engine.hpp"

#include <poll.h>

#include "base/error.hpp"
#include "stream/host.hpp"

namespace fanwire {

struct Engine::Impl {
  explicit Impl(EngineOptions options)
      : cpu(options.cpu),
        surroundings{std::move(options.dir), base::Placement(options.cpu),
                     options.log ? std::move(options.log) : log_to_standard_error,
                     options.idle.value_or(cpu ? Idle::spin : Idle::adaptive) == Idle::adaptive} {}

  std::size_t poll(std::span<Input* const> inputs) {
    std::size_t work = 0;
    for (Input* input : inputs) work += input->poll();
    for (const auto& host : hosts) work += host->poll();
    return work;
  }

  void idle(std::span<Input* const> inputs);
  void sleep(std::span<Input* const> inputs);

  std::optional<unsigned> cpu;
  stream::Surroundings surroundings;
  std::vector<std::unique_ptr<stream::Host>> hosts;
  std::vector<pollfd> descriptors;
  std::atomic<bool> stopping{false};
};

// Returns when there has been work, or may be.
void Engine::Impl::idle(std::span<Input* const> inputs) {
  constexpr int yields = 16;
  const auto found_work = [&] { return poll(inputs) != 0 || stopping; };
  if (base::spin_until(found_work, base::spin_before_sleep)) return;
  for (int i = 0; i < yields; ++i) {
    std::this_thread::yield();
    if (found_work()) return;
  }
  do {
    sleep(inputs);
  } while (!found_work());
}

void Engine::Impl::sleep(std::span<Input* const> inputs) {
  std::optional<std::chrono::nanoseconds> timeout;
  const auto at_most = [&](std::chrono::nanoseconds time) {
    timeout = std::max(std::min(timeout.value_or(time), time), std::chrono::nanoseconds(0));
  };

  base::Epoll& alarm = surroundings.alarm.epoll;
  alarm.wait(0);
  for (const auto& host : hosts) host->ingress().park();
  base::full_fence();
  if (poll(inputs) == 0 && !stopping) {
    descriptors.assign({{alarm.fd().get(), POLLIN, 0}});
    for (Input* input : inputs) {
      const Input::Wakeup wakeup = input->wakeup();
      if (wakeup.descriptor >= 0) descriptors.push_back({wakeup.descriptor, POLLIN, 0});
      if (wakeup.within) at_most(*wakeup.within);
    }
    for (const auto& host : hosts) {
      if (const auto wait = host->ingress().longest_sleep()) at_most(*wait);
    }
    const timespec time = base::to_timespec(timeout.value_or(std::chrono::nanoseconds(0)));
    ppoll(descriptors.data(), descriptors.size(), timeout ? &time : nullptr, nullptr);
  }
  for (const auto& host : hosts) host->ingress().unpark();
}

Engine::Engine(EngineOptions options) : impl_(std::make_unique<Impl>(std::move(options))) {
  base::ParkWord::check_kernel();
}

Engine::~Engine() {
  try {
    close();
  } catch (const std::exception& error) {
    impl_->surroundings.log(error.what());
  }
}

Stream& Engine::open(std::string_view name, const StreamOptions& options) {
  return impl_->hosts
      .emplace_back(std::make_unique<stream::Host>(name, options, impl_->surroundings))
      ->stream();
}

void Engine::close() {
  std::exception_ptr first_error;
  for (const auto& host : std::exchange(impl_->hosts, {})) {
    try {
      host->close();
    } catch (const Error&) {
      if (!first_error) first_error = std::current_exception();
    }
  }
  if (first_error) std::rethrow_exception(first_error);
}

void Engine::pin() {
  if (impl_->cpu) pin_thread(*impl_->cpu);
}

void Engine::run(std::span<Input* const> inputs) {
  pin();
  Impl& impl = *impl_;
  impl.descriptors.reserve(inputs.size() + 1);
  // Relaxed: it orders nothing, and `stop` also signals the alarm.
  while (!impl.stopping.load(std::memory_order_relaxed)) {
    if (impl.poll(inputs) == 0 && impl.surroundings.sequencer_sleeps) impl.idle(inputs);
  }
  impl.stopping = false;
}

void Engine::stop() noexcept {
  impl_->stopping = true;
  base::signal_eventfd(impl_->surroundings.alarm.event);
}

}  // namespace fanwire
