// What a subscriber receives.
#pragma once

#include "fanwire/detail/key_names.hpp"
#include "fanwire/types.hpp"

namespace fanwire {

/// A view into the journal or a ring, valid until the handler returns.
struct Message {
  Sequence sequence = 0;
  TimeNs time = 0;
  KeyId key_id = KeyId::keyless;
  Bytes payload;
  std::uint64_t tag = 0;  ///< The subscription's SubscribeOptions::tag.
  detail::KeyNames names;

  [[nodiscard]] std::string_view key() const noexcept { return names[key_id]; }
  [[nodiscard]] std::string_view text() const noexcept { return as_text(payload); }
};

/// Arrives in order with the messages of its subscription.
struct Event {
  enum class Kind : std::uint8_t {
    subscribed,   ///< Always first. Messages start at `sequence`: after a snapshot's, and no
                  ///< earlier for a start that is still to come.
    caught_up,    ///< History is delivered, and what follows is live. Once per engine.
    changed,      ///< A change of keys holds from `sequence` on.
    gap,          ///< See `gap`.
    engine_lost,  ///< The engine has gone. Unless another has come, its journal is delivered.
    engine_back,  ///< An engine hosts the stream again.
    stalled,      ///< The journal takes no messages, as when the disk is full; see `reason`.
    resumed,      ///< It takes them again.
    end,          ///< `until` is reached. Always last.
    failed,       ///< The subscription cannot go on; see `reason`. Always last.
  };
  Kind kind = Kind::subscribed;
  Sequence sequence = 0;  ///< The event stands just before the message with this sequence.
  Gap gap = {};
  std::string reason = {};
  std::uint64_t tag = 0;  ///< The subscription's SubscribeOptions::tag.
};

}  // namespace fanwire
