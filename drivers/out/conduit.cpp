#include "out/conduit.hpp"

namespace fanwire::out {
namespace {

using namespace std::chrono_literals;
using News = port::Ferry::News;

constexpr std::size_t polled_capacity = 256;

}  // namespace

Conduit::Conduit(port::Port& port, bool polled, bool listens, Worker& worker, Counter& unsent)
    : port_(port),
      polled_(polled),
      worker_(worker),
      ferry_(port, {polled ? polled_capacity : port::burst_max, listens ? polled_capacity : 0},
             worker.bell(), unsent) {}

template <class Condition>
void Conduit::sleep_unless(const Condition& holds, News news, Instant deadline) {
  for (const Instant until = Clock::now() + 20us; Clock::now() < until;) {
    if (holds()) return;
  }
  ferry_.await(news);
  if (!holds()) worker_.sleep({}, deadline);
  ferry_.stop_awaiting();
}

std::byte* Conduit::slot() {
  for (DatagramQueue& queue = ferry_.outgoing();;) {
    if (std::byte* const space = queue.slot()) return space;
    flush();
    if (polled_) sleep_unless([&] { return queue.slot() != nullptr; }, News::room, never);
  }
}

void Conduit::push(std::size_t size, port::Endpoint destination) {
  ferry_.outgoing().push(size, destination);
  // Only a full packet is a sign of more to come.
  if (polled_ && size > DatagramQueue::payload_bytes_max / 2) ferry_.outgoing().prefetch_ahead();
  if (++unflushed_ == port::burst_max) flush();
}

void Conduit::flush() {
  unflushed_ = 0;
  if (polled_) return ferry_.hand_over();
  ferry_.outgoing().publish();
  while (ferry_.outgoing().size() != 0) {
    if (ferry_.carry_out() == 0) worker_.sleep({}, Clock::now() + port::full_port_pause);
  }
}

void Conduit::drain() {
  flush();
  const auto is_empty = [&] { return ferry_.outgoing().size() == 0; };
  while (!is_empty()) sleep_unless(is_empty, News::room, never);
}

void Conduit::await_datagram(Instant deadline) {
  if (polled_) {
    return sleep_unless([&] { return ferry_.incoming().size() != 0; }, News::datagram, deadline);
  }
  const Input::Wakeup wakeup = port_.wakeup();
  pollfd watched{wakeup.descriptor, POLLIN, 0};
  if (wakeup.within) deadline = std::min(deadline, Clock::now() + *wakeup.within);
  worker_.sleep({&watched, 1}, deadline);
}

}  // namespace fanwire::out
