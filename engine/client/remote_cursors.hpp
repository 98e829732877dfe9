// A remote stream's cursors are on the subscriber's host, so that they hold at any address.
#pragma once

#include "client/cursor.hpp"
#include "fanwire/position.hpp"

namespace fanwire::client {

/// Throws Error.
[[nodiscard]] base::Fd make_remote_cursors_folder(const std::filesystem::path& dir,
                                                  std::string_view stream);

// No place in a journal holds on every host, so the count of gaps stands in that field.

[[nodiscard]] inline Cursor::Point cursor_point_of(const Bookmark& bookmark) noexcept {
  return {bookmark.stream_id,
          bookmark.epoch,
          {bookmark.at.gaps, bookmark.at.next},
          {0, bookmark.snapshot_end > bookmark.at.next ? bookmark.snapshot_end : 0}};
}
[[nodiscard]] inline Bookmark bookmark_of(const Cursor::Point& point) noexcept {
  return {.stream_id = point.stream_id,
          .epoch = point.epoch,
          .at = {point.from.sequence, static_cast<std::uint32_t>(point.from.place)},
          .snapshot_end = point.snapshot.sequence};
}

}  // namespace fanwire::client
