// Some of a stream's local subscriptions, with the poller that they share.
#pragma once

#include "fanwire/detail/aided_poller.hpp"
#include "gateway/requests.hpp"
#include "gateway/service.hpp"

namespace fanwire::gateway {

struct Shard {
  /// Replays keep a poller busy, so those who start now share only with each other.
  enum class Kind : std::uint8_t { live, history };
  static constexpr std::size_t members_max = 128;

  [[nodiscard]] static Kind kind_for(const link::Subscribe& request) noexcept {
    const bool plain = request.from.kind == Position::Kind::now && !request.until &&
                       !resumes(request) && request.speed == 0 && request.on_lag == OnLag::lossless;
    return plain ? Kind::live : Kind::history;
  }

  [[nodiscard]] bool takes(const Service& its_service, Kind its_kind) const noexcept {
    return &its_service == service.get() && its_kind == kind && members < members_max &&
           poller->has_engine();
  }

  std::shared_ptr<Service> service;
  Kind kind;
  std::optional<detail::AidedPoller> poller = {};  ///< The helper makes and destroys it.
  std::size_t members = 0;
  std::size_t errands = 0;  ///< Its poller's jobs that have yet to come back.
  bool armed = false;       ///< Its descriptor will tell of its next message.
  bool busy = false;        ///< Its last poll had much to do.
};

}  // namespace fanwire::gateway
