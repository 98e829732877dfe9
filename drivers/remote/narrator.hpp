#pragma once

#include "fanwire/detail/uplink.hpp"

namespace fanwire::remote {

/// Tells a subscriber one story, as a local one hears it, however many connections it takes.
class Narrator {
 public:
  explicit Narrator(detail::Inbox& inbox) : inbox_(inbox) {}

  /// A connection's `subscribed`.
  void begin_connection(Event event);
  /// Any later event of its.
  void pass_on(Event event);
  void tell(Event::Kind kind, std::string reason = {},
            std::optional<BookmarkRefused::Cause> refused = {});
  void tell_lost(std::string reason);
  /// If it has told of a loss.
  void tell_back();

  [[nodiscard]] bool begun() const noexcept { return begun_; }
  [[nodiscard]] bool lost() const noexcept { return lost_; }
  /// Whether the present connection has caught up.
  [[nodiscard]] bool live() const noexcept { return live_; }
  [[nodiscard]] bool ended() const noexcept { return ended_; }

 private:
  void add(Event event);

  detail::Inbox& inbox_;
  bool begun_ = false;
  bool lost_ = false;
  bool live_ = false;
  bool told_caught_up_ = false;
  bool stalled_ = false;
  bool ended_ = false;
};

}  // namespace fanwire::remote
