// The cursors of remote subscriptions, which are kept in `dir` on the subscriber's host. They are
// apart from those of a local stream of the same name.
#pragma once

#include "fanwire/cursors.hpp"

namespace fanwire {

/// In order of name. It asks no other host, so each `lag` is 0.
[[nodiscard]] std::vector<CursorInfo> list_remote_cursors(
    std::string_view stream, const std::filesystem::path& dir = default_dir());

/// Throws Error if there is no such cursor, or if a subscription is using it.
void delete_remote_cursor(std::string_view stream, std::string_view name,
                          const std::filesystem::path& dir = default_dir());

}  // namespace fanwire
