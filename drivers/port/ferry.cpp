#include "port/ferry.hpp"

namespace fanwire::port {
namespace {

/// Between announcing a sleep and the last look, and between giving work and looking for a sleeper.
void full_fence() noexcept { std::atomic_thread_fence(std::memory_order_seq_cst); }

/// True, once for each sleep, if `word` holds `sleeping`.
template <class State>
bool take_sleeper(std::atomic<State>& word, State sleeping) noexcept {
  full_fence();
  // Relaxed: the fence orders it.
  return word.load(std::memory_order_relaxed) == sleeping &&
         word.compare_exchange_strong(sleeping, State{});
}

}  // namespace

Ferry::Ferry(Port& port, Sizes sizes, const Bell& guest_bell, Counter& unsent)
    : port_(port),
      sizes_(sizes),
      guest_bell_(guest_bell),
      unsent_(unsent),
      outgoing_(sizes.outgoing),
      incoming_(std::max<std::size_t>(sizes.incoming, 1)) {}

void Ferry::hand_over() noexcept {
  outgoing_.publish();
  if (take_sleeper(owner_sleeps_, true)) owner_bell_.ring();
}

void Ferry::await(News news) noexcept {
  awaited_ = news;
  full_fence();
}

std::size_t Ferry::carry_in() {
  const std::span<const Datagram> burst = port_.receive();
  if (sizes_.incoming == 0 || burst.empty()) return 0;
  for (const Datagram& datagram : burst) {
    std::byte* const space = incoming_.slot();
    if (space == nullptr) break;  // As a socket's full buffer would drop them.
    const std::size_t size = std::min(datagram.payload.size(), DatagramQueue::payload_bytes_max);
    std::copy_n(datagram.payload.begin(), size, space);
    incoming_.push(size, datagram.source);
  }
  incoming_.publish();
  return burst.size();
}

std::size_t Ferry::carry_out() {
  const std::span<const Outgoing> ready = outgoing_.front();
  if (ready.empty()) return 0;
  const std::size_t taken = port_.send(ready.first(std::min(ready.size(), sizes_.burst)));
  outgoing_.pop(taken);
  unsent_.set(port_.counters().unsent);
  return taken;
}

std::size_t Ferry::poll() {
  const std::size_t sent = carry_out();
  std::size_t received = 0;
  // A shorter loop sees a feed's frame sooner, so most turns do not look for a request.
  constexpr std::uint32_t polls_per_look = 16;
  if (sent != 0 || polls_to_skip_-- == 0) {
    received = carry_in();
    polls_to_skip_ = received == 0 ? polls_per_look - 1 : 0;
  }
  // Waking is a system call, so a guest that waits for room is left until there is much.
  const bool has_room = sent != 0 && outgoing_.size() <= sizes_.outgoing / 2;
  if ((received != 0 && take_sleeper(awaited_, News::datagram)) ||
      (has_room && take_sleeper(awaited_, News::room))) {
    guest_bell_.ring();
  }
  return sent + received;
}

Input::Wakeup Ferry::wakeup() {
  polls_to_skip_ = 0;
  owner_bell_.silence();
  owner_sleeps_ = true;
  full_fence();
  // A polled port has no descriptor of its own.
  Wakeup wakeup{owner_bell_.descriptor(), port_.wakeup().within};
  if (outgoing_.size() != 0) wakeup.within = full_port_pause;
  return wakeup;
}

}  // namespace fanwire::port
