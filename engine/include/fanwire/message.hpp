// What a subscriber receives.
#pragma once

#include <optional>

#include "fanwire/detail/key_names.hpp"
#include "fanwire/position.hpp"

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

/// A record that takes no sequence; see SubscribeOptions::controls. Its views are valid until the
/// handler returns.
struct Control {
  enum class Kind : std::uint8_t {
    source,  ///< `name` numbers the next message `number`; see Batch::begin_source.
    note,    ///< `name` now has `value`; see Batch::note.
    epoch,   ///< An epoch with the id `number` begins.
  };
  /// As a source's `number`: it will not come back.
  static constexpr std::uint64_t finished = ~std::uint64_t{0};

  Kind kind = Kind::source;
  std::string_view name = {};
  std::string_view value = {};
  std::uint64_t number = 0;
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
                  ///< For a remote stream: no address serves it; see `reason`.
    engine_back,  ///< An engine hosts the stream again.
    stalled,      ///< The journal takes no messages, as when the disk is full; see `reason`.
    resumed,      ///< It takes them again.
    end,          ///< `until` is reached. Always last.
    failed,       ///< The subscription cannot go on; see `reason`. Always last.
    control,      ///< See `control`. Only with SubscribeOptions::controls.
  };
  Kind kind = Kind::subscribed;
  Sequence sequence = 0;  ///< The event stands just before the message with this sequence.
  Gap gap = {};
  std::string reason = {};
  std::uint64_t tag = 0;  ///< The subscription's SubscribeOptions::tag.
  Control control = {};
  TimeNs time = 0;  ///< With SubscribeOptions::controls: of a control record or a feed's gap.
  /// With SubscribeOptions::bookmarks: the subscription's place just after this event.
  Bookmark bookmark = {};
  /// For `failed`: set if the stream's history is no longer the one that it was reading.
  std::optional<BookmarkRefused::Cause> refused = {};
};

}  // namespace fanwire
