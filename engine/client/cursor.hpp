#pragma once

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
  Cursor(const journal::Directory& directory, std::string_view name);
  Cursor(const Cursor&) = delete;
  Cursor& operator=(const Cursor&) = delete;
  /// Flushes it or, if it has no point, deletes it.
  ~Cursor();

  /// Where it resumes in a journal that has those epochs and ends at `tail`. Empty if it has no
  /// point yet. Throws Error if it is damaged, or of another history.
  [[nodiscard]] std::optional<Point> resume(std::span<const Epoch> epochs, journal::Mark tail);
  /// A kill cannot undo it. A power cut can, but never the first. Throws Error.
  void store(std::uint64_t epoch, journal::Mark from, journal::Mark snapshot);

 private:
  const std::string name_;
  const std::uint64_t stream_id_;
  base::Fd folder_;
  base::Fd file_;
  std::uint64_t generation_ = 0;
  Point stored_;
  bool unflushed_ = false;
};

}  // namespace fanwire::client
