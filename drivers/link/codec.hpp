// Asks and notices as bytes.
#pragma once

#include "link/protocol.hpp"

namespace fanwire::link {

/// Throws Error past a limit.
[[nodiscard]] std::string encode(const Ask& ask);
[[nodiscard]] std::string encode(const Notice& notice);
/// As a notice, but cut to fit the smallest datagram.
[[nodiscard]] std::string encode_briefly(End end);

/// Throws Error if it is malformed or past a limit.
[[nodiscard]] Ask decode_ask(Bytes bytes);
/// Empty if it is malformed. An Event's control record points into `bytes`.
[[nodiscard]] std::optional<Notice> decode_notice(Bytes bytes);

/// Empty unless it is a sound notice of that type.
template <class Type>
[[nodiscard]] std::optional<Type> decode_as(Bytes bytes) {
  std::optional<Notice> notice = decode_notice(bytes);
  if (!notice || !std::holds_alternative<Type>(*notice)) return std::nullopt;
  return std::get<Type>(std::move(*notice));
}

}  // namespace fanwire::link
