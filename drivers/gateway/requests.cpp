#include "gateway/requests.hpp"

#include <algorithm>
#include <system_error>

namespace fanwire::gateway {

using Cause = link::End::Cause;

SubscribeOptions options_of(link::Subscribe request) {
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

bool is_shortage(std::string_view error) {
  return std::ranges::any_of(std::array{EMFILE, ENFILE, ENOMEM}, [&](int code) {
    return error.find(std::generic_category().message(code)) != std::string_view::npos;
  });
}

link::End refusal_of(const std::exception_ptr& thrown) {
  try {
    std::rethrow_exception(thrown);
  } catch (const BookmarkRefused& error) {
    constexpr std::array causes{Cause::other_stream, Cause::forked, Cause::behind};
    return {causes.at(static_cast<std::size_t>(error.cause())), error.what()};
  } catch (const BackwardsRange& error) {
    return {Cause::backwards, error.what()};
  } catch (const Error& error) {
    return {is_shortage(error.what()) ? Cause::unavailable : Cause::refused, error.what()};
  } catch (const std::exception& error) {
    return {Cause::unavailable, error.what()};
  }
}

}  // namespace fanwire::gateway
