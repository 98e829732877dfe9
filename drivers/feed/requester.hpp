// Decides when to ask the re-request server for what, and when to stop.
#pragma once

#include <optional>

#include "feed/feed_options.hpp"
#include "feed/holes.hpp"

namespace fanwire::feed {

class Requester {
 public:
  struct Request {
    std::uint64_t first = 0;
    std::uint64_t count = 0;
  };

  /// Both must outlive it.
  Requester(Holes& holes, const FeedOptions& options) : holes_(holes), options_(options) {}

  /// Forgets the last session. It asks only if `enabled`.
  void restart(bool enabled) noexcept;
  /// Also asks for whatever follows the highest number, while that brings answers.
  void ask_for_tail() noexcept;
  /// A line has shown how far the session has got.
  void forget_tail() noexcept { tail_.reset(); }
  /// Call it once an answer that ends here has brought something new. The rest is wanted after
  /// `pause`. It `advanced` if it moved the stream on.
  void on_answer(std::uint64_t end, bool advanced, Instant now, Instant pause) noexcept;
  /// Call it when the first hole has become a gap.
  void on_gap() noexcept;

  [[nodiscard]] std::optional<Request> take(Instant now) noexcept;

  [[nodiscard]] bool is_busy() const noexcept { return enabled_ && (tail_ || !holes_.empty()); }
  /// When `take` next has something to do.
  [[nodiscard]] Instant due() const noexcept;
  /// When the first hole is beyond hope: the end of time while there are tries left.
  [[nodiscard]] Instant gives_up_at() const noexcept;
  /// Whether there is a first hole, or a tail, that may yet be answered.
  [[nodiscard]] bool has_hope(Instant now) const noexcept { return tail_ || gives_up_at() > now; }
  /// Whether answers have lately moved the stream on, so that the server can be relied on.
  [[nodiscard]] bool is_advancing(Instant now) const noexcept {
    return advanced_at_ > now - 4 * options_.request_wait;
  }

 private:
  /// The holes that may be asked for now.
  [[nodiscard]] std::span<Hole> window() const noexcept;
  [[nodiscard]] Instant due(const Hole& hole) const noexcept;
  Request ask(Hole& hole, Instant now) const noexcept;
  void plan_probe(Hole& hole, Instant now) noexcept;

  Holes& holes_;
  const FeedOptions& options_;
  bool enabled_ = false;
  Instant answered_at_ = Instant::min();
  Instant advanced_at_ = Instant::min();
  std::optional<Hole> tail_;
  std::optional<Request> probe_;
};

}  // namespace fanwire::feed
