// Reads captures ahead of an import: which feed they hold, what is new, and how far out of order.
#pragma once

#include "feed/import_plan.hpp"
#include "feed/repeat_check.hpp"
#include "feed/sessions.hpp"

namespace fanwire::feed {

class CaptureSurvey {
 public:
  /// It passes over the packets in `wild`.
  CaptureSurvey(const FileOptions& options, const Recovered& recovered, const WildPackets& wild)
      : options_(options), wild_(wild), sessions_(recovered) {}

  /// Takes the next capture in time order. `end` is where the stream will end before it, and is
  /// moved to where it will end after it. Throws Error if the capture is refused.
  [[nodiscard]] Part examine(const std::filesystem::path& path, TimeNs& end);

  /// Adds to the plan what holds for all the captures together. Throws Error if they contradict
  /// the stream, which is null if there is none yet.
  void conclude(ImportPlan& plan, const Stream* stream) const;

  /// Whether any packet was ahead of its session, not counting where one was joined in good order.
  [[nodiscard]] bool has_jumped() const noexcept { return has_jumped_; }

 private:
  /// The earliest and the latest of some times.
  struct Span {
    std::optional<TimeNs> first;
    TimeNs last = 0;
    void add(TimeNs time) {
      first = std::min(first.value_or(time), time);
      last = std::max(last, time);
    }
  };

  /// What the captures hold of one session, whose `next` here is the highest number yet.
  struct Seen {
    std::optional<std::uint64_t> stream_next;
    NumberRanges holes;
    std::uint64_t lowest = ~std::uint64_t{0};
    std::uint64_t highest = 0;
    std::optional<TimeNs> succeeded_at;  // When a later session began.
    bool follows_another = false;        // Within one capture.
    Span added;                          // By the file being read.
    Span too_late;
    Span present;  // In the stream, or added by earlier files.
  };

  void take(const std::filesystem::path& path, const Packet& packet, TimeNs time);
  void note_order(Seen& seen, const Packet& packet);

  const FileOptions& options_;
  const WildPackets& wild_;
  bool has_jumped_ = false;
  Sessions sessions_;
  std::map<const Session*, Seen> seen_;
  RepeatCheck repeats_;
  bool file_has_messages_ = false;
  Seen* newest_ = nullptr;
  const Seen* last_to_add_ = nullptr;
  std::uint64_t returns_ = 0;  // To a session, after a later one began.
  TimeNs clock_ = 0;           // The latest capture time yet.
  TimeNs reorder_wait_ = 0;
  TimeNs session_wait_ = 0;
};

}  // namespace fanwire::feed
