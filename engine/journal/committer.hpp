#pragma once

#include "journal/durability.hpp"

namespace fanwire::journal {

/// Group commit, for Sync::always. Its thread flushes all that the writer has committed by then,
/// and only afterwards moves the tail, at which every reader stops.
class Committer {
 public:
  /// Flushes the writer's first segment. Throws Error.
  Committer(const Directory& directory, Durability& durability, const SharedMark& written,
            Progress& progress);
  ~Committer() { stop(); }

  /// The thread calls `on_tail` with each new tail, or `on_failure` and ends.
  void start(const base::Placement& placement, std::function<void(Mark)> on_tail,
             std::function<void(const Error&)> on_failure);
  /// For the writer, after each burst.
  void wake() noexcept { park_.fence_and_wake(); }
  /// Commits what is left, and ends the thread.
  void stop() noexcept;

 private:
  void commit();

  const Directory& directory_;
  Durability& durability_;
  const SharedMark& written_;
  Progress& progress_;
  Mark committed_;

  std::atomic<bool> stopping_{false};
  base::ParkWord park_;
  std::thread thread_;
};

}  // namespace fanwire::journal
