// Writes what one connection delivers into the replica.
#pragma once

#include <vector>

#include "fanwire/replica.hpp"
#include "link/protocol.hpp"
#include "relay/relay.hpp"

namespace fanwire::relay {

/// What a connection has said, apart from its records.
struct Heard {
  std::optional<link::Welcome> welcome;
  bool accepted = false;  ///< By that welcome, its records belong in the replica.
  bool subscribed = false;
  bool caught_up = false;
  std::vector<KeyId> keys;  ///< The replica's own ids, by the sender's.

  // After any of these, nothing more is taken from it.
  std::optional<link::End> end;
  std::optional<Gap> hole;  ///< The upstream lacks these sequences.
  Status refusal = Status::ok;
};

[[nodiscard]] Original original_of(const link::Welcome& welcome);

/// A link::Handler for one burst. Without a replica, it only listens for the welcome.
class Scribe {
 public:
  /// `batch` is the replica's.
  Scribe(Heard& heard, const RelayOptions& options, Replica* replica, Batch* batch) noexcept
      : heard_(heard),
        options_(options),
        replica_(replica),
        batch_(batch),
        next_(replica != nullptr ? replica->stream().last_sequence() + 1 : 0) {}

  void on_key(KeyId key, std::string_view text);
  [[gnu::always_inline]] void on_message(Sequence sequence, TimeNs time, KeyId key, Bytes payload) {
    if (sequence != next_ || !heard_.accepted) [[unlikely]] {
      return refuse_message(sequence);
    }
    batch_->set_time(time);
    const Status status = batch_->publish(heard_.keys[static_cast<std::uint32_t>(key)], payload);
    if (status != Status::ok) [[unlikely]] {
      return note(status);
    }
    ++next_;
  }
  void on_notice(link::Notice&& notice);

 private:
  void on_welcome(link::Welcome&& welcome);
  void on_event(const Event& event);
  void on_gap(const Gap& gap);
  void on_control(const Control& control);
  void refuse_message(Sequence sequence);
  void note(Status status) noexcept;
  void end(link::End end);

  Heard& heard_;
  const RelayOptions& options_;
  Replica* replica_;
  Batch* batch_;
  Sequence next_;
};

}  // namespace fanwire::relay
