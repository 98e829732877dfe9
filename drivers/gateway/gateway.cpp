#include "gateway/gateway.hpp"

#include <fmt/core.h>

#include "gateway/loop.hpp"

namespace fanwire::gateway {

using port::Worker;

class Gateway::Impl {
 public:
  Impl(port::Port& port, GatewayOptions options)
      : address(port.local()), loop(port, std::move(options)) {}
  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;
  ~Impl() {
    for (const auto& [name, service] : services) service->detach();
  }

  /// Has the loop call `job(service)`, if there is such a stream.
  template <class Job>
  void post_for(std::string_view stream, Job job) {
    const std::scoped_lock lock(mutex);
    const auto found = services.find(stream);
    if (found == services.end()) return;
    loop.post([service = found->second, job = std::move(job)] { job(*service); });
  }

  void run(Worker& worker, std::optional<unsigned> cpu);

  const port::Endpoint address;
  Loop loop;
  std::mutex mutex;
  std::map<std::string, std::shared_ptr<Service>, std::less<>> services;
  std::optional<Worker> thread;

 private:
  void idle(Worker& worker);
};

void Gateway::Impl::run(Worker& worker, std::optional<unsigned> cpu) {
  const GatewayOptions& options = loop.options();
  if (!cpu && options.place_thread) options.place_thread();
  for (;;) {
    try {
      if (cpu) pin_thread(*std::exchange(cpu, std::nullopt));
      for (;; worker.check_stop()) {
        if (loop.poll() == 0 && options.idle == Idle::adaptive) idle(worker);
      }
    } catch (const Error& error) {
      options.log(fmt::format("the gateway: {}", error.what()));
      worker.sleep({}, Worker::Clock::now() + std::chrono::milliseconds(100));
    }
  }
}

void Gateway::Impl::idle(Worker& worker) {
  // Only messages are a sign of more to come: a spin after each heartbeat would add up.
  constexpr std::chrono::microseconds spin{50};
  if (loop.since_delivery() < spin && !loop.options().clock) return;
  const Wakeup wakeup = loop.wakeup();
  if (wakeup.within == link::Duration(0)) return;
  pollfd watched{wakeup.descriptor, POLLIN, 0};
  worker.sleep({&watched, 1},
               wakeup.within ? Worker::Clock::now() + *wakeup.within : Worker::never);
}

Gateway::Gateway(port::Port& port, GatewayOptions options)
    : impl_(std::make_unique<Impl>(port, std::move(options))) {}

Gateway::~Gateway() = default;

void Gateway::start(std::optional<unsigned> cpu) {
  Worker& worker = impl_->thread.emplace();
  worker.start("fw-gateway", [&impl = *impl_, &worker, cpu] { impl.run(worker, cpu); });
}

void Gateway::stop() noexcept { impl_->thread.reset(); }

std::size_t Gateway::poll() { return impl_->loop.poll(); }
Input::Wakeup Gateway::wakeup() { return impl_->loop.wakeup(); }
port::Endpoint Gateway::address() const noexcept { return impl_->address; }
std::uint64_t Gateway::id() const noexcept { return impl_->loop.id(); }

void Gateway::add(Stream& stream) {
  Loop& loop = impl_->loop;
  const std::scoped_lock lock(impl_->mutex);
  if (impl_->services.contains(stream.name())) {
    throw Error(fmt::format("the gateway already serves '{}'", stream.name()));
  }
  auto service = std::make_shared<Service>(stream, loop.options().dir, loop.door(), loop.loans());
  impl_->services[stream.name()] = service;
  loop.post([&loop, service] { loop.add(service); });
}

void Gateway::remove(std::string_view stream) {
  Loop& loop = impl_->loop;
  const std::scoped_lock lock(impl_->mutex);
  if (const auto gone = impl_->services.extract(std::string(stream))) gone.mapped()->detach();
  loop.post([&loop, name = std::string(stream)] { loop.remove(name); });
}

void Gateway::set_upstream(std::string_view stream, Upstream upstream) {
  Loop& loop = impl_->loop;
  loop.post([&loop, name = std::string(stream), upstream = std::move(upstream)] {
    loop.set_upstream(name, upstream);
  });
}

void Gateway::move_subscribers(std::string_view stream, std::vector<port::Endpoint> addresses) {
  impl_->post_for(stream, [&loop = impl_->loop, to = std::move(addresses)](Service& service) {
    loop.move_subscribers(service, to);
  });
}

void Gateway::drain(std::string_view stream, std::vector<port::Endpoint> elsewhere) {
  impl_->post_for(stream, [&loop = impl_->loop, to = std::move(elsewhere)](Service& service) {
    loop.drain(service, to);
  });
}

Load Gateway::load(std::string_view stream) const {
  const std::scoped_lock lock(impl_->mutex);
  const auto found = impl_->services.find(stream);
  return found == impl_->services.end() ? Load{} : found->second->load();
}

}  // namespace fanwire::gateway
