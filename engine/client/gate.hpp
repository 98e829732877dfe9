#pragma once

#include "base/park.hpp"
#include "client/view.hpp"
#include "journal/seek.hpp"

namespace fanwire::client {

/// What a subscription has if it cannot simply take all that comes: a start or an end that is still
/// to come, a pace, or a limit to its lag. The engine knows nothing of these, and the others' path
/// does not pay for them.
class Gate {
 public:
  using Moment = base::SteadyClock::time_point;

  explicit Gate(const SubscribeOptions& options) : speed_(options.speed), on_lag_(options.on_lag) {}
  void start_at(const Position& position);
  void end_at(TimeNs time) { end_.emplace(time); }

  /// Looks for the start and the end in what the journal has gained, and says whether it has put
  /// either in `bounds`.
  bool review(View& view, replay::Bounds& bounds);
  /// Searches from the beginning again, as the places that it had reached may be gone.
  void forget_places();
  /// What a source lacks at the start that `review` found, once.
  [[nodiscard]] std::optional<Gap> take_missing() { return std::exchange(missing_, {}); }
  [[nodiscard]] bool has_missing() const noexcept { return missing_.has_value(); }

  [[nodiscard]] bool needed() const noexcept {
    return seeking() || end_ || numbered || speed_ != 0 || on_lag_ != OnLag::lossless;
  }
  /// Whether the start is still to come.
  [[nodiscard]] bool seeking() const noexcept {
    return start_time_ || start_source_ || start_sequence_ != 0;
  }
  /// A start that lies among messages which this copy lacks is put before them all, for the gap's
  /// sake. Before this sequence, then, a copy that has them would start elsewhere.
  [[nodiscard]] Sequence guessed_until() const noexcept { return guessed_until_; }
  /// If the start may lie among such messages: the sequence after them, or `never` if this copy
  /// could not start it at all. Else 0.
  [[nodiscard]] Sequence lacks_before() const noexcept { return lacks_before_; }
  /// Whether a gap event before `place` is sure to be before the end.
  [[nodiscard]] bool vouches_for(journal::Place place) const noexcept {
    return !end_ || place <= reviewed_until_;
  }
  [[nodiscard]] journal::Place reviewed_until() const noexcept { return reviewed_until_; }

  /// How many of these messages may go now. If none, the gate is shut or wants a review.
  [[nodiscard]] std::uint32_t admit(const std::byte* base, const std::uint32_t* offsets,
                                    std::uint32_t count);
  [[nodiscard]] bool wants_review(Moment now) const noexcept { return now >= review_at_; }
  void ask_for_review() noexcept { review_at_ = {}; }
  [[nodiscard]] bool shut(Moment now) const noexcept { return now < shut_until_; }
  /// When it must be looked at again, even if nothing comes.
  [[nodiscard]] Moment due(Moment now) const noexcept {
    return shut(now) ? std::min(shut_until_, review_at_) : review_at_;
  }

  [[nodiscard]] OnLag on_lag() const noexcept { return on_lag_; }
  /// Whether a backlog from that sequence on counts as lag.
  [[nodiscard]] bool minds_lag_at(Sequence sequence) const noexcept {
    return on_lag_ != OnLag::lossless && sequence >= lag_counts_from;
  }
  Sequence lag_counts_from = journal::never;
  bool fell_behind = false;
  bool numbered = false;  ///< Its reader has a Numbering.

 private:
  bool review_start(View& view, replay::Bounds& bounds, journal::Mark tail);
  bool review_source(View& view, replay::Bounds& bounds, journal::Mark tail, bool range_is_over);
  bool review_end(View& view, replay::Bounds& bounds, journal::Mark tail, TimeNs settled);

  double speed_;
  OnLag on_lag_;
  std::optional<journal::TimeSeeker> start_time_;
  std::optional<journal::SourceSeeker> start_source_;
  Sequence start_sequence_ = 0;
  Sequence guessed_until_ = 0;
  Sequence lacks_before_ = 0;
  std::optional<journal::TimeSeeker> end_;
  std::optional<Gap> missing_;
  journal::Place reviewed_until_ = 0;
  Moment review_at_ = Moment::max();

  std::optional<std::pair<Moment, TimeNs>> first_;  // When the first message went, and its time.
  Moment shut_until_;
};

}  // namespace fanwire::client
