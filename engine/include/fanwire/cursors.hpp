// A stream's named cursors; see SubscribeOptions::cursor. These work with or without an engine, and
// throw Error if there is no such stream.
#pragma once

#include <vector>

#include "fanwire/types.hpp"

namespace fanwire {

struct CursorInfo {
  std::string name;
  Sequence next_seq = 0;  ///< Where it resumes. 0 until it has a place, or if it is damaged.
  std::uint64_t lag = 0;  ///< Messages of the stream, matching or not, from there on.
  bool in_use = false;
  std::string refusal = {};  ///< Why it cannot resume, if it cannot.
};

/// In order of name.
[[nodiscard]] std::vector<CursorInfo> list_cursors(
    std::string_view stream, const std::filesystem::path& dir = default_dir());

/// Throws Error if there is no such cursor, or if a subscription is using it.
void delete_cursor(std::string_view stream, std::string_view name,
                   const std::filesystem::path& dir = default_dir());

/// Throws Error unless `name` is 1 to 64 of `A-Z a-z 0-9 . _ -` and does not start with a dot.
void check_cursor_name(std::string_view name);

}  // namespace fanwire
