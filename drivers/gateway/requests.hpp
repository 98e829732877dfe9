// Between the link's words and the engine's.
#pragma once

#include "fanwire/subscriber.hpp"
#include "link/protocol.hpp"

namespace fanwire::gateway {

[[nodiscard]] inline std::size_t keys_of(const link::Subscribe& request) noexcept {
  return request.keys.size() + request.prefixes.size();
}

/// Whether it goes on from a point, whatever its `from` says.
[[nodiscard]] inline bool resumes(const link::Subscribe& request) noexcept {
  return request.resume && request.resume->at.next != 0;
}

[[nodiscard]] SubscribeOptions options_of(link::Subscribe request);

/// What to tell a receiver whose request has thrown that.
[[nodiscard]] link::End refusal_of(const std::exception_ptr& thrown);

}  // namespace fanwire::gateway
