#include "fanwire/engine.hpp"

#include <poll.h>

#include <future>

#include "base/error.hpp"
#include "fanwire/folders.hpp"
#include "stream/host.hpp"
#include "stream/rota.hpp"

namespace fanwire {
namespace {

bool sleeps(std::optional<Idle> idle, bool pinned) {
  return idle.value_or(pinned ? Idle::spin : Idle::adaptive) == Idle::adaptive;
}

}  // namespace

struct Engine::Impl {
  explicit Impl(EngineOptions options)
      : cpu(options.cpu),
        surroundings{std::move(options.dir), base::Placement(options.cpu, options.worker_cpus),
                     options.log ? std::move(options.log) : log_to_standard_error,
                     sleeps(options.idle, cpu.has_value()),
                     sleeps(options.idle, !options.worker_cpus.empty())} {}

  std::size_t poll(bool every_stream = false) {
    std::size_t work = 0;
    // NOLINTNEXTLINE(modernize-loop-convert): an input may add or remove others.
    for (std::size_t i = 0; i < inputs.size(); ++i) work += inputs[i]->poll();
    return work + rota.pass(hosts.size(), every_stream,
                            [this](std::size_t index) { return hosts[index]->poll(); });
  }

  void idle();
  void sleep();
  void do_calls();
  void interrupt() noexcept {
    interrupted = true;
    base::signal_eventfd(surroundings.alarm.event);
  }

  std::optional<unsigned> cpu;
  stream::Surroundings surroundings;
  std::vector<std::unique_ptr<stream::Host>> hosts;
  stream::Rota rota;
  std::vector<pollfd> descriptors;
  std::vector<Input*> inputs;
  std::atomic<bool> interrupted{false};  // For a stop or a call.
  std::atomic<bool> stopping{false};

  std::recursive_mutex calls_mutex;  // Held throughout a call that is made while nothing runs.
  std::atomic<std::thread::id> runner;
  std::vector<std::packaged_task<void()>> calls;
};

// Returns when there has been work, or may be.
void Engine::Impl::idle() {
  const auto found_work = [&] { return poll() != 0 || interrupted; };
  if (base::spin_before_sleeping(found_work)) return;
  do {
    sleep();
  } while (poll(true) == 0 && !interrupted);
}

void Engine::Impl::sleep() {
  std::optional<std::chrono::nanoseconds> timeout;
  const auto at_most = [&](std::chrono::nanoseconds time) {
    timeout = std::max(std::min(timeout.value_or(time), time), std::chrono::nanoseconds(0));
  };

  base::Epoll& alarm = surroundings.alarm.epoll;
  alarm.wait(0);
  for (const auto& host : hosts) host->ingress().park();
  base::full_fence();
  if (poll(true) == 0 && !interrupted) {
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

void Engine::Impl::do_calls() {
  std::unique_lock lock(calls_mutex);
  auto due = std::exchange(calls, {});
  lock.unlock();
  for (auto& call : due) call();
}

Engine::Engine(EngineOptions options) : impl_(std::make_unique<Impl>(std::move(options))) {
  base::ParkWord::check_kernel();
  fanout::Baton::prepare_process();
}

Engine::~Engine() {
  try {
    close();
  } catch (const std::exception& error) {
    impl_->surroundings.log(error.what());
  }
}

Stream& Engine::open(std::string_view name, const StreamOptions& options) {
  TentativeStream tentative(name, dir());
  auto host = std::make_unique<stream::Host>(name, options, impl_->surroundings);
  tentative.keep();
  Stream& stream = host->stream();
  call([&] { impl_->hosts.push_back(std::move(host)); });
  return stream;
}

void Engine::close(Stream& stream) {
  std::unique_ptr<stream::Host> host;
  call([&] {
    for (auto& each : impl_->hosts) {
      if (&each->stream() == &stream) host = std::move(each);
    }
    std::erase(impl_->hosts, nullptr);
  });
  if (!host) base::fail("this engine has not opened the stream '{}'", stream.name());
  host->close();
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
  {
    const std::scoped_lock lock(impl.calls_mutex);
    impl.runner = std::this_thread::get_id();
    impl.inputs.insert(impl.inputs.begin(), inputs.begin(), inputs.end());
  }
  const auto finish = [&] {
    const std::scoped_lock lock(impl.calls_mutex);
    for (Input* input : inputs) std::erase(impl.inputs, input);
    impl.do_calls();
    impl.runner = std::thread::id();
  };
  try {
    impl.descriptors.reserve(impl.inputs.size() + 1);
    while (!impl.stopping.exchange(false)) {
      impl.do_calls();
      // Relaxed: the exchange below orders, and whoever sets it also signals the alarm.
      while (!impl.interrupted.load(std::memory_order_relaxed)) {
        if (impl.poll() == 0 && impl.surroundings.sequencer_sleeps) impl.idle();
      }
      impl.interrupted.exchange(false);
    }
  } catch (...) {
    finish();
    throw;
  }
  finish();
}

void Engine::stop() noexcept {
  impl_->stopping = true;
  impl_->interrupt();
}

void Engine::add(Input& input) {
  call([&] { impl_->inputs.push_back(&input); });
}

void Engine::remove(Input& input) {
  call([&] { std::erase(impl_->inputs, &input); });
}

void Engine::call(const std::function<void()>& task) {
  Impl& impl = *impl_;
  if (impl.runner == std::this_thread::get_id()) return task();
  std::unique_lock lock(impl.calls_mutex);
  if (impl.runner == std::thread::id()) return task();
  // Not left to the future, or the running thread might be the one to destroy it.
  std::exception_ptr failure;
  const auto guarded = [&] {
    try {
      task();
    } catch (...) {
      failure = std::current_exception();
    }
  };
  std::future<void> done = impl.calls.emplace_back(guarded).get_future();
  impl.interrupt();
  lock.unlock();
  done.get();
  if (failure) std::rethrow_exception(failure);
}

std::thread Engine::start_thread(const char* name, std::function<void()> body) const {
  return impl_->surroundings.placement.start(name, std::move(body));
}

void Engine::wake() noexcept { base::signal_eventfd(impl_->surroundings.alarm.event); }
const std::filesystem::path& Engine::dir() const noexcept { return impl_->surroundings.dir; }
stream::Surroundings& Engine::surroundings() noexcept { return impl_->surroundings; }

bool has_stream(std::string_view stream, const std::filesystem::path& dir) {
  return journal::Directory::holds(dir, stream);
}

void delete_stream(std::string_view stream, const std::filesystem::path& dir) {
  journal::Directory::erase(dir, stream);
}

}  // namespace fanwire
