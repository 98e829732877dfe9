// The floor of local delivery: one ring in shared memory, with no journal, keys or checksums.
#pragma once

#include <array>

#include "harness/delivery.hpp"

namespace fanwire::bench {

/// For one subscriber. A message's ready word shares its first cache line.
class BareRing {
  static constexpr std::size_t ring_bytes = std::size_t{4} << 20;
  static constexpr std::size_t line_bytes = 64;

  struct Memory {
    alignas(128) std::atomic<std::uint64_t> consumed;
    alignas(128) std::atomic<std::uint32_t> parked;
    alignas(128) std::array<std::uint64_t, ring_bytes / 8> words;
  };

  /// One side's place in the ring.
  struct Cursor : Part {
    explicit Cursor(const BareRing& system)
        : memory(*system.memory_),
          plan(system.plan_),
          slot_words((plan.payload_bytes + 8 + line_bytes - 1) / line_bytes * line_bytes / 8),
          slots(memory.words.size() / slot_words) {
      checked(madvise(&memory, sizeof memory, MADV_POPULATE_WRITE), "populate the ring");
    }

    [[nodiscard]] std::atomic_ref<std::uint64_t> ready() const noexcept {
      return std::atomic_ref(memory.words[word]);
    }
    [[nodiscard]] std::byte* payload() const noexcept {
      return reinterpret_cast<std::byte*>(&memory.words[word + 1]);
    }
    void advance() noexcept {
      ++count;
      word += slot_words;
      if (word == slots * slot_words) word = 0;
    }

    Memory& memory;
    Plan plan;
    std::size_t slot_words;
    std::size_t slots;
    std::size_t word = 0;
    std::uint64_t count = 0;
  };

 public:
  explicit BareRing(const Scene& scene) : plan_(scene.plan) {}

  class Sender : public Cursor {
   public:
    explicit Sender(const BareRing& system) : Cursor(system) {}

    template <std::size_t Size>
    void send(Stamp stamp) noexcept {
      // order(space): pairs with poll, so no slot in use is reused.
      while (count == limit_) limit_ = memory.consumed.load(std::memory_order_acquire) + slots;
      stamp.write<Size>(payload());
      // order(ready): publishes the payload.
      ready().store(count + 1, std::memory_order_release);
      advance();
      // order(park): both sides exchange, so one of them sees what the other did before.
      if (plan.parked && memory.parked.exchange(0, std::memory_order_acq_rel) != 0) {
        futex_wake(memory.parked);
      }
    }

   private:
    std::uint64_t limit_ = 0;
  };

  class Receiver : public Cursor {
   public:
    explicit Receiver(const BareRing& system) : Cursor(system) {}

    template <class Handler>
    std::size_t poll(Handler handler) {
      if (!has_message()) return 0;
      handler(0, Bytes(payload(), plan.payload_bytes));
      advance();
      // order(space): our reads finish before the sender is offered the slot.
      memory.consumed.store(count, std::memory_order_release);
      return 1;
    }

    void wait() noexcept {
      if (!plan.parked) return;
      // order(park): pairs with send.
      memory.parked.exchange(1, std::memory_order_acq_rel);
      if (!has_message()) futex_wait(memory.parked, 1);
    }

   private:
    [[nodiscard]] bool has_message() const noexcept {
      // order(ready): pairs with send.
      return ready().load(std::memory_order_acquire) == count + 1;
    }
  };

 private:
  Plan plan_;
  Shared<Memory> memory_;
};

}  // namespace fanwire::bench
