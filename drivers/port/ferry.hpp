// Carries datagrams between a port that one thread polls, its owner, and a guest on another.
#pragma once

#include "port/datagram_queue.hpp"
#include "port/worker.hpp"

namespace fanwire::port {

/// The owner polls it as an input. Its work in a poll is one burst each way, whatever the guest
/// does.
class Ferry final : public Input {
 public:
  /// In datagrams. The queues' are powers of two.
  struct Sizes {
    std::size_t outgoing;
    std::size_t incoming;  ///< With 0, what arrives is dropped.
    std::size_t burst = burst_max;
  };
  /// What a sleeping guest is woken for.
  enum class News : std::uint8_t { none, datagram, room };

  /// `unsent` shows PortCounters::unsent.
  Ferry(Port& port, Sizes sizes, const Bell& guest_bell, Counter& unsent);

  // For the guest.

  [[nodiscard]] DatagramQueue& outgoing() noexcept { return outgoing_; }
  [[nodiscard]] DatagramQueue& incoming() noexcept { return incoming_; }
  /// Shows the owner what was pushed, and wakes it if it sleeps.
  void hand_over() noexcept;
  /// Has the bell rung for that news. Look once more before sleeping.
  void await(News news) noexcept;
  void stop_awaiting() noexcept {
    // Relaxed: at worst, the bell rings for nothing.
    if (awaited_.load(std::memory_order_relaxed) != News::none) awaited_ = News::none;
  }

  // For the owner.

  std::size_t poll() override;
  [[nodiscard]] Wakeup wakeup() override;
  // The halves of a poll, which wake nobody. Both say how many datagrams they moved.
  std::size_t carry_in();
  std::size_t carry_out();

 private:
  Port& port_;
  const Sizes sizes_;
  const Bell& guest_bell_;
  Counter& unsent_;
  Bell owner_bell_;
  DatagramQueue outgoing_;
  DatagramQueue incoming_;
  alignas(128) std::uint32_t polls_to_skip_ = 0;
  alignas(128) std::atomic<News> awaited_{News::none};
  alignas(128) std::atomic<bool> owner_sleeps_{false};
};

}  // namespace fanwire::port
