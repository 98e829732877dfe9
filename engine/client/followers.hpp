#pragma once

#include "client/pace.hpp"
#include "client/reader.hpp"
#include "client/view.hpp"

namespace fanwire::client {

/// A session's subscriptions that have an open span, and so read the live journal themselves.
/// Those that stand at the same record form a cohort, and share one walk of the records.
class Followers {
 public:
  explicit Followers(Session& session) : session_(session) {}

  void reset(View& view) noexcept { view_ = &view; }
  void join(Reader& reader, Harvest& harvest);
  /// Leaves the cohort's position in the reader's bounds.
  void leave(Reader& reader);

  void gather(Harvest& harvest) {
    if (!cohorts_.empty()) gather_cohorts(harvest);
  }
  /// After the handlers: publishes each follower's position.
  void release() noexcept;

 private:
  struct Cohort {
    const std::byte* base = nullptr;
    std::uint32_t offset = 0;
    std::uint32_t end = 0;  // No record starts here or later.
    Sequence first_sequence = 0;
    Sequence next = 0;
    Sequence until = 0;
    bool busy = false;  // The last look found something.
    bool moved = false;
    bool at_tail = false;
    bool halted = false;
    bool controls = false;
    bool careful = false;     // It has a gate, or must stop at the tail or at control records.
    Reader* gated = nullptr;  // Its only member, if that has a gate.
    Pace pace;
    std::vector<std::uint64_t> tags;
    std::vector<Reader*> members;
    std::shared_ptr<journal::Segment> segment;

    void enter(std::shared_ptr<journal::Segment> entered, std::uint32_t at) noexcept;
    [[nodiscard]] journal::Mark mark() const noexcept {
      return {journal::place_at(segment->number(), offset), next};
    }
  };

  void gather_cohorts(Harvest& harvest);
  template <bool Careful>
  void gather_cohort(Cohort& cohort, Harvest& harvest);
  void gather_carefully(Cohort& cohort, Harvest& harvest);
  /// Leaves in `run` what the gate admits, and says whether anything is to be done with it.
  bool pass_gate(Cohort& cohort, Harvest::Run& run, Harvest& harvest);
  void pass_event(Cohort& cohort, Harvest& harvest);
  void halt(Cohort& cohort);
  void merge_cohorts();

  Session& session_;
  View* view_ = nullptr;
  std::vector<Cohort> cohorts_;  // In order of `until`.
  std::size_t first_ = 0;        // The one whose turn comes first.
};

}  // namespace fanwire::client
