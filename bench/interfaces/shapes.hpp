// Other payload sizes and audiences, for any system of the delivery harness.
#pragma once

#include "harness/catalog.hpp"
#include "harness/delivery.hpp"

namespace fanwire::bench {

/// As a size: 24, 40, 100 or 200 bytes, in an order that no branch predictor learns.
inline constexpr std::size_t mixed_bytes = ~std::size_t{0};

/// Calls `action.operator()<Size>()` with the size of that stamp's payload.
template <std::size_t Size, class Action>
[[gnu::always_inline]] inline void with_size_of(Stamp stamp, Action action) {
  if constexpr (Size != mixed_bytes) {
    action.template operator()<Size>();
  } else {
    switch (stamp.tail() >> 40 & 3) {
      case 0:
        return action.template operator()<24>();
      case 1:
        return action.template operator()<40>();
      case 2:
        return action.template operator()<100>();
      default:
        return action.template operator()<200>();
    }
  }
}

/// `System` with payloads of `Size`, whatever the harness asks for.
template <class System, std::size_t Size>
struct Resized : System {
  using System::System;

  struct Sender : System::Sender {
    using System::Sender::Sender;

    template <std::size_t>
    void send_burst(Script script, std::uint32_t first) {
      if constexpr (requires { this->stream(); }) {
        auto batch = this->stream().batch();
        each(script, first,
             [&]<std::size_t Each>(Stamp stamp) { this->template add<Each>(batch, stamp); });
      } else {
        each(script, first,
             [&]<std::size_t Each>(Stamp stamp) { this->template send<Each>(stamp); });
      }
    }

    template <class Send>
    static void each(Script script, std::uint32_t first, Send send) {
      for (std::uint32_t index = first; index != first + burst_messages; ++index) {
        const Stamp stamp = script[index];
        with_size_of<Size>(stamp, [&]<std::size_t Each> { send.template operator()<Each>(stamp); });
      }
    }
  };

  /// A payload that is too short to check is completed first. Empty ones can only be counted.
  struct Receiver : System::Receiver {
    using System::Receiver::Receiver;

    template <class Handler>
    std::size_t poll(Handler handler) {
      if constexpr (Size >= 16) {
        return System::Receiver::poll(handler);
      } else {
        return System::Receiver::poll([this, handler](std::uint64_t subscriber, Bytes payload) {
          if (payload.size() != Size) return;
          const Stamp stamp = Size == 0 ? script[next++] : Stamp{load_word(payload.data())};
          std::array<std::byte, 16> whole;
          stamp.write<whole.size()>(whole.data());
          handler(subscriber, whole);
        });
      }
    }

    Script script = Script();
    std::uint32_t next = 0;
  };
};

template <class System, std::size_t... Sizes>
void add_sizes(Catalog& catalog, const std::string& system) {
  const auto add = [&](std::size_t size, Figures (*run_round)(const Plan&)) {
    constexpr std::size_t mixed_mean_bytes = 92;
    const bool mixed = size == mixed_bytes;
    const Plan plan = rate_plan({}, mixed ? mixed_mean_bytes : (size + 7) / 8 * 8, 1);
    catalog.add("rate/bytes:" + (mixed ? "mixed" : std::to_string(size)) + "/" + system,
                [=] { return run_round(plan); });
  };
  (add(Sizes, one_way<Resized<System, Sizes>>), ...);
}

/// To one subscriber, as `rate/bytes:100/SYSTEM`.
template <class System>
void add_other_sizes(Catalog& catalog, const std::string& system) {
  add_sizes<System, 0, 8, 100, 200, 4096, mixed_bytes>(catalog, system);
}

inline constexpr std::array other_audiences{
    Audience{.subscribers = 64, .keyed = true, .uniform = true},
    Audience{.subscribers = 64, .keyed = true, .keys_each = key_count / 4}};

}  // namespace fanwire::bench
