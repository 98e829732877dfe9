#include "gateway/requests.hpp"

#include "fanwire/detail/aided_poller.hpp"
#include "link/refusals.hpp"

namespace fanwire::gateway {

using Cause = link::End::Cause;

SubscribeOptions options_of(link::Subscribe request) {
  if (request.everything) request.prefixes.emplace_back();
  // To the engine, no keys would mean all. Everyone gets the empty one anyway.
  if (keys_of(request) == 0) request.keys.emplace_back();
  return {.keys = std::move(request.keys),
          .prefixes = std::move(request.prefixes),
          .from = std::move(request.from),
          .until = std::move(request.until),
          .speed = request.speed,
          .on_lag = request.on_lag,
          .dir = {},
          .resume = request.resume,
          .bookmarks = true,
          .controls = request.controls};
}

link::End refusal_of(const std::exception_ptr& thrown) {
  try {
    std::rethrow_exception(thrown);
  } catch (const BookmarkRefused& error) {
    return {link::cause_of(error.cause()), error.what()};
  } catch (const BackwardsRange& error) {
    return {Cause::backwards, error.what()};
  } catch (const Error& error) {
    return {detail::is_shortage(error) ? Cause::unavailable : Cause::refused, error.what()};
  } catch (const std::exception& error) {
    return {Cause::unavailable, error.what()};
  }
}

}  // namespace fanwire::gateway
