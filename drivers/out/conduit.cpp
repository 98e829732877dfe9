#include "out/conduit.hpp"

namespace fanwire::out {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t polled_capacity = 256;
/// No port announces room to send.
constexpr Duration full_port_pause = 50us;

/// Between announcing a sleep and the last look, and between giving work and looking for a sleeper.
void full_fence() noexcept { std::atomic_thread_fence(std::memory_order_seq_cst); }

/// True for only one caller for each sleep.
bool take_sleeper(std::atomic<bool>& sleeps) noexcept {
  full_fence();
  // Relaxed: the fence orders it.
  return sleeps.load(std::memory_order_relaxed) && sleeps.exchange(false);
}

}  // namespace

Conduit::Conduit(port::Port& port, bool polled, bool listens, Worker& worker, Counter& unsent)
    : port_(port),
      polled_(polled),
      listens_(listens),
      worker_(worker),
      unsent_(unsent),
      outgoing_(polled ? polled_capacity : port::burst_max),
      incoming_(listens ? polled_capacity : 1) {}

template <class Condition>
void Conduit::sleep_unless(const Condition& holds, Instant deadline) {
  for (const Instant until = Clock::now() + 20us; Clock::now() < until;) {
    if (holds()) return;
  }
  worker_sleeps_ = true;
  full_fence();
  if (!holds()) worker_.sleep({}, deadline);
  worker_sleeps_ = false;
}

std::byte* Conduit::slot() {
  for (;;) {
    if (std::byte* const space = outgoing_.slot()) return space;
    flush();
    if (polled_) sleep_unless([&] { return outgoing_.slot() != nullptr; }, never);
  }
}

void Conduit::push(std::size_t size, port::Endpoint destination) {
  outgoing_.push(size, destination);
  // Only a full packet is a sign of more to come.
  if (polled_ && size > DatagramQueue::payload_bytes_max / 2) outgoing_.prefetch_ahead();
  if (++unflushed_ == port::burst_max) flush();
}

void Conduit::flush() {
  unflushed_ = 0;
  outgoing_.publish();
  if (polled_) {
    if (take_sleeper(owner_sleeps_)) owner_bell_.ring();
    return;
  }
  while (outgoing_.size() != 0) {
    if (carry_out() == 0) worker_.sleep({}, Clock::now() + full_port_pause);
  }
}

void Conduit::drain() {
  flush();
  while (outgoing_.size() != 0) sleep_unless([&] { return outgoing_.size() == 0; }, never);
}

void Conduit::await_datagram(Instant deadline) {
  if (polled_) return sleep_unless([&] { return incoming_.size() != 0; }, deadline);
  const Wakeup wakeup = port_.wakeup();
  pollfd watched{wakeup.descriptor, POLLIN, 0};
  if (wakeup.within) deadline = std::min(deadline, Clock::now() + *wakeup.within);
  worker_.sleep({&watched, 1}, deadline);
}

std::size_t Conduit::carry_in() {
  const std::span<const port::Datagram> burst = port_.receive();
  if (!listens_ || burst.empty()) return 0;
  for (const port::Datagram& datagram : burst) {
    std::byte* const space = incoming_.slot();
    if (space == nullptr) break;  // As a socket's full buffer would drop them.
    const std::size_t size = std::min(datagram.payload.size(), DatagramQueue::payload_bytes_max);
    std::copy_n(datagram.payload.begin(), size, space);
    incoming_.push(size, datagram.source);
  }
  incoming_.publish();
  return burst.size();
}

std::size_t Conduit::carry_out() {
  const std::span<const port::Outgoing> burst = outgoing_.front();
  if (burst.empty()) return 0;
  const std::size_t taken = port_.send(burst);
  outgoing_.pop(taken);
  unsent_.set(port_.counters().unsent);
  return taken;
}

std::size_t Conduit::poll() {
  const std::size_t sent = carry_out();
  std::size_t received = 0;
  // A shorter loop sees a feed's frame sooner, so most turns do not look for a request.
  constexpr std::uint32_t polls_per_look = 16;
  if (polls_to_skip_-- == 0) {
    received = carry_in();
    polls_to_skip_ = received == 0 ? polls_per_look - 1 : 0;
  }
  // Waking is a system call, so a worker that waits for room is left until there is much.
  const bool has_news = received != 0 || (sent != 0 && outgoing_.size() <= polled_capacity / 2);
  if (has_news && take_sleeper(worker_sleeps_)) worker_.bell().ring();
  return sent + received;
}

Input::Wakeup Conduit::wakeup() {
  polls_to_skip_ = 0;
  owner_bell_.silence();
  owner_sleeps_ = true;
  full_fence();
  // A polled port has no descriptor of its own.
  Wakeup wakeup{owner_bell_.descriptor(), port_.wakeup().within};
  if (outgoing_.size() != 0) wakeup.within = full_port_pause;
  return wakeup;
}

}  // namespace fanwire::out
