// What the commands' --json have in common.
#pragma once

#include <nlohmann/json.hpp>

#include "wording.hpp"

namespace fanwire::cli {

using Json = nlohmann::ordered_json;

/// Names and paths are their owners' bytes, and need not be UTF-8.
[[nodiscard]] inline std::string json_line(const Json& object) {
  return object.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + '\n';
}

[[nodiscard]] inline Json text_or_null(const std::string& text) {
  return text.empty() ? Json() : Json(text);
}

/// The first and last message of a Range or a Receipt.
template <class Span>
[[nodiscard]] Json ends_as_json(const Span& span) {
  const auto time = [&](TimeNs at) {
    return has_messages(span) ? Json(feed::format_time(at)) : Json();
  };
  return {{"first_seq", span.first_seq},
          {"last_seq", span.last_seq},
          {"first_time", time(span.first_time)},
          {"last_time", time(span.last_time)}};
}

}  // namespace fanwire::cli
