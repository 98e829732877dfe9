#pragma once

#include "client/connection.hpp"
#include "fanwire/subscriber.hpp"
#include "journal/contents.hpp"
#include "replay/publisher.hpp"
#include "ring/outlet.hpp"

namespace fanwire::client {

/// A stream as one engine shows it or, with none running, as its files do. Nothing is carried from
/// one view to the next, since a new engine may replace segments and key ids that were never used.
class View {
 public:
  View(const journal::Directory& directory, const Connection& connection);
  explicit View(const journal::Directory& directory);

  [[nodiscard]] std::uint64_t engine_id() const noexcept { return engine_id_; }
  [[nodiscard]] bool hosted() const noexcept { return !files_; }
  [[nodiscard]] const stream::SharedState& state() const noexcept { return *state_; }
  [[nodiscard]] std::span<const Epoch> epochs() const noexcept {
    return std::span(state_->epochs).first(state_->epoch_count);
  }
  [[nodiscard]] const journal::Progress& progress() const noexcept { return state_->journal; }
  /// How far the live rings of that page's poller have been served.
  [[nodiscard]] journal::Mark fanned_out(const ring::PollerPage& page) const noexcept {
    return state_->fanned_out[page.shard % workers_max].load();
  }
  [[nodiscard]] detail::KeyNames names() const noexcept { return names_; }
  [[nodiscard]] journal::SegmentCache& segments() noexcept { return segments_; }

  // For a view of the files.

  [[nodiscard]] replay::Journal journal() noexcept {
    return {segments_, progress(), files_->contents.keys};
  }
  /// Takes in what has been written since. False if a new view is needed.
  bool refresh();
  /// The gap at the tail, if that is a tear which no engine has repaired.
  [[nodiscard]] std::optional<Gap> tear();

 private:
  struct Files {
    explicit Files(journal::SegmentCache& segments) : contents(segments) {}
    journal::Contents contents;
    stream::SharedState state;
    std::mutex mutex;
    std::optional<std::pair<journal::Place, std::optional<Gap>>> known_tear;
  };

  void show_contents(journal::Place since);

  journal::SegmentCache segments_;
  std::uint64_t engine_id_ = 0;
  base::Mapping state_memory_;
  base::Mapping names_memory_;
  std::unique_ptr<Files> files_;
  const stream::SharedState* state_;
  detail::KeyNames names_;
};

}  // namespace fanwire::client
