#pragma once

#include "fanwire/cursors.hpp"
#include "journal/directory.hpp"
#include "replay/bounds.hpp"

namespace fanwire::client {

/// A named cursor's file, locked for as long as this lives.
class Cursor {
 public:
  struct Point {
    std::uint64_t stream_id = 0;
    std::uint64_t epoch = 0;
    journal::Mark from;
    journal::Mark snapshot{0, 0};  ///< Bounds::latest, while a snapshot is being delivered.
  };

  /// Creates it, with no point yet, if it is new. Throws Error if it is in use.
  Cursor(base::Fd folder, std::string_view name);
  Cursor(const Cursor&) = delete;
  Cursor& operator=(const Cursor&) = delete;
  /// Flushes it or, if it has no point, deletes it.
  ~Cursor();

  /// Empty if it has no point yet. Throws Error if it is damaged.
  [[nodiscard]] std::optional<Point> load();
  /// Where it resumes in a journal that has those epochs and ends at `tail`. Empty if it has no
  /// point yet. Throws Error if it is damaged, or of another history.
  [[nodiscard]] std::optional<Point> resume(const journal::Directory& directory,
                                            std::span<const Epoch> epochs, journal::Mark tail);
  /// A kill cannot undo it. A power cut can, but never the first. Throws Error.
  void store(const Point& point);

  /// In order of name. `judge` completes each that has a point, or throws why it cannot resume.
  [[nodiscard]] static std::vector<CursorInfo> list(
      const base::Fd& folder, std::vector<std::string> names,
      const std::function<void(const Point&, CursorInfo&)>& judge);
  /// `folder` is empty if there is none. Throws Error, as delete_cursor does.
  static void remove(const base::Fd& folder, std::string_view stream, std::string_view name);

 private:
  [[noreturn]] void refuse(const Error& cause) const;

  const std::string name_;
  base::Fd folder_;
  base::Fd file_;
  std::uint64_t generation_ = 0;
  Point stored_;
  bool unflushed_ = false;
};

/// Makes it if need be. Throws Error.
[[nodiscard]] base::Fd cursors_folder_of(const journal::Directory& directory);

}  // namespace fanwire::client
