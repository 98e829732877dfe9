// What Aeron's adapters share: its driver and client, run by their owner's calls.
#pragma once

#include <aeronc.h>
extern "C" {
#include <aeronmd.h>
}
#include <fmt/core.h>

#include <bitset>
#include <memory>
#include <optional>

#include "harness/delivery.hpp"
#include "harness/settings.hpp"

namespace fanwire::bench::aeron {

inline constexpr std::size_t fragment_limit = 256;
inline constexpr std::size_t frame_header_bytes = 32;
inline constexpr std::int32_t outward_stream = 1;
inline constexpr std::int32_t return_stream = 2;
// Longer than any round, so that no keep-alive has to run while messages do.
inline constexpr std::uint64_t timeout_ms = 100'000;

inline int require(int result) {
  if (result < 0) throw Error(fmt::format("Aeron: {}", aeron_errmsg()));
  return result;
}

template <class Object>
using Owned = std::unique_ptr<Object, int (*)(Object*)>;

template <class Object, class... Arguments>
Owned<Object> make(int (*init)(Object**, Arguments...), int (*close)(Object*),
                   Arguments... arguments) {
  Object* object = nullptr;
  require(init(&object, arguments...));
  return {object, close};
}

/// Sets what a driver does best with in one kind of round.
using Tuning = std::function<void(aeron_driver_context_t*)>;

/// $FANWIRE_BENCH_AERON_TERM_KIB, with which to look for a better one, or else `best_kib`.
inline std::size_t term_bytes_or(double best_kib) {
  const double kib = number_from_environment("FANWIRE_BENCH_AERON_TERM_KIB").value_or(best_kib);
  return static_cast<std::size_t>(kib) << 10;
}

/// The media driver, run by its owner's calls rather than by threads that would need cores.
class Driver {
 public:
  Driver(const std::string& dir, const Tuning& tune)
      : context_(configure(dir, tune)),
        driver_(make(aeron_driver_init, aeron_driver_close, context_.get())) {
    require(aeron_driver_start(driver_.get(), true));
    work();
  }

  [[gnu::noinline]] void work() { require(aeron_driver_main_do_work(driver_.get())); }

 private:
  static Owned<aeron_driver_context_t> configure(const std::string& dir, const Tuning& tune) {
    constexpr std::uint64_t timeout_ns = timeout_ms * 1'000'000;
    auto owned = make(aeron_driver_context_init, aeron_driver_context_close);
    aeron_driver_context_t* const context = owned.get();
    require(aeron_driver_context_set_dir(context, dir.c_str()));
    require(aeron_driver_context_set_threading_mode(context, AERON_THREADING_MODE_INVOKER));
    require(aeron_driver_context_set_term_buffer_sparse_file(context, false));
    require(aeron_driver_context_set_client_liveness_timeout_ns(context, timeout_ns));
    require(aeron_driver_context_set_publication_unblock_timeout_ns(context, 2 * timeout_ns));
    tune(context);
    return owned;
  }

  Owned<aeron_driver_context_t> context_;
  Owned<aeron_driver_t> driver_;
};

/// One process's client, and the driver if this process runs it.
class Client {
 public:
  /// With a `tune` it runs the driver, and raises `opened`. Without, it waits for that.
  Client(const std::string& dir, const Tuning& tune, Signal& opened) {
    if (tune) {
      driver_.emplace(dir, tune);
      opened.raise();
    }
    opened.wait();
    context_ = make(aeron_context_init, aeron_context_close);
    require(aeron_context_set_dir(context_.get(), dir.c_str()));
    require(aeron_context_set_use_conductor_agent_invoker(context_.get(), true));
    require(aeron_context_set_pre_touch_mapped_memory(context_.get(), true));
    require(aeron_context_set_driver_timeout_ms(context_.get(), timeout_ms));
    client_ = make(aeron_init, aeron_close, context_.get());
    require(aeron_start(client_.get()));
  }

  void run_driver() {
    if (driver_) driver_->work();
  }

  [[nodiscard]] aeron_exclusive_publication_t* publish(const std::string& channel,
                                                       std::int32_t stream) {
    aeron_async_add_exclusive_publication_t* request = nullptr;
    require(
        aeron_async_add_exclusive_publication(&request, client_.get(), channel.c_str(), stream));
    aeron_exclusive_publication_t* publication = nullptr;
    work_until([&] {
      return require(aeron_async_add_exclusive_publication_poll(&publication, request)) == 1;
    });
    return publication;
  }

  [[nodiscard]] aeron_subscription_t* subscribe(const std::string& channel, std::int32_t stream) {
    aeron_async_add_subscription_t* request = nullptr;
    require(aeron_async_add_subscription(&request, client_.get(), channel.c_str(), stream, nullptr,
                                         nullptr, nullptr, nullptr));
    aeron_subscription_t* subscription = nullptr;
    work_until(
        [&] { return require(aeron_async_add_subscription_poll(&subscription, request)) == 1; });
    return subscription;
  }

  /// Returns once the subscription's publisher exists.
  [[nodiscard]] aeron_image_t* image_of(aeron_subscription_t* subscription) {
    work_until([&] { return aeron_subscription_image_count(subscription) == 1; });
    return aeron_subscription_image_at_index(subscription, 0);
  }

  template <class Done>
  void work_until(Done done) {
    while (!done()) {
      run_driver();
      require(aeron_main_do_work(client_.get()));
    }
  }

 private:
  std::optional<Driver> driver_;
  Owned<aeron_context_t> context_{nullptr, aeron_context_close};
  Owned<aeron_t> client_{nullptr, aeron_close};
};

/// Calls `fill` to write `size` bytes in the log itself.
template <class Fill>
[[gnu::always_inline]] inline void claim(Client& client, aeron_exclusive_publication_t* publication,
                                         std::size_t size, Fill fill) {
  aeron_buffer_claim_t space;
  std::int64_t result = 0;
  while ((result = aeron_exclusive_publication_try_claim(publication, size, &space)) < 0)
      [[unlikely]] {
    if (result < AERON_PUBLICATION_ADMIN_ACTION) throw Error("Aeron: the publication failed");
    client.run_driver();
  }
  fill(reinterpret_cast<std::byte*>(space.data));
  aeron_buffer_claim_commit(&space);
}

template <class OnPayload>
[[gnu::always_inline]] inline std::size_t poll_image(aeron_image_t* image, OnPayload on_payload) {
  const auto on_fragment = [](void* state, const std::uint8_t* data, std::size_t size,
                              aeron_header_t*) {
    (*static_cast<OnPayload*>(state))(Bytes(reinterpret_cast<const std::byte*>(data), size));
  };
  return static_cast<std::size_t>(
      aeron_image_poll(image, on_fragment, &on_payload, fragment_limit));
}

/// Hands `handler` what a subscriber with that bitmap of keys wants, and says how much that was.
template <class Handler>
[[gnu::always_inline]] inline std::size_t poll_filtered(aeron_image_t* image,
                                                        const std::bitset<key_count>& wanted,
                                                        std::uint64_t subscriber, Handler handler) {
  std::size_t calls = 0;
  poll_image(image, [=, &calls, &wanted](Bytes payload) {
    if (!wanted[Stamp{load_word(payload.data())}.key()]) return;
    handler(subscriber, payload);
    ++calls;
  });
  return calls;
}

/// Publishes what has come, and says how many messages that was.
[[gnu::always_inline]] inline std::size_t echo(Client& client, aeron_image_t* image,
                                               aeron_exclusive_publication_t* publication) {
  return poll_image(image, [&client, publication](Bytes payload) {
    claim(client, publication, payload.size(),
          [=](std::byte* space) { std::memcpy(space, payload.data(), payload.size()); });
  });
}

}  // namespace fanwire::bench::aeron
