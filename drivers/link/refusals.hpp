// How a refused bookmark crosses the link.
#pragma once

#include "link/protocol.hpp"

namespace fanwire::link {

[[nodiscard]] constexpr End::Cause cause_of(BookmarkRefused::Cause refusal) noexcept {
  switch (refusal) {
    case BookmarkRefused::Cause::other_stream:
      return End::Cause::other_stream;
    case BookmarkRefused::Cause::forked:
      return End::Cause::forked;
    case BookmarkRefused::Cause::behind:
      return End::Cause::behind;
  }
  return End::Cause::refused;
}

[[nodiscard]] constexpr std::optional<BookmarkRefused::Cause> refusal_of(
    End::Cause cause) noexcept {
  switch (cause) {
    case End::Cause::other_stream:
      return BookmarkRefused::Cause::other_stream;
    case End::Cause::forked:
      return BookmarkRefused::Cause::forked;
    case End::Cause::behind:
      return BookmarkRefused::Cause::behind;
    default:
      return std::nullopt;
  }
}

}  // namespace fanwire::link
