#include "feed/capture_survey.hpp"

#include <fmt/core.h>

#include <utility>

#include "feed/capture_contents.hpp"
#include "feed/tally.hpp"

namespace fanwire::feed {
namespace {

constexpr std::size_t sessions_max = 10'000;
// If a capture goes back to earlier sessions more often, they are several feeds on one address.
constexpr std::uint64_t returns_max = 32;

}  // namespace

Part CaptureSurvey::examine(const std::filesystem::path& path, TimeNs& end) {
  port::CapturePort capture(open_to_read_through(path, options_), options_.filter);
  CaptureContents contents;
  returns_ = 0;
  file_has_messages_ = false;
  repeats_.begin_file(path, end);
  for (auto burst = capture.receive(); !burst.empty(); burst = capture.receive()) {
    note_checked(capture.input(), options_);
    for (const port::Datagram& datagram : burst) {
      clock_ = std::max(clock_, datagram.time);
      Packet packet;
      if (parse_packet(datagram.payload, packet)) {
        contents.add(datagram, packet);
        if (wild_.empty() || !wild_.contains(PacketMark(packet))) take(path, packet, datagram.time);
      } else {
        contents.add_other(datagram);
      }
    }
  }

  std::vector<CaptureContents::Feed> feeds = contents.feeds();
  if (feeds.empty()) {
    throw Error(fmt::format("{} holds no feed{}: {}", path.string(),
                            options_.filter.empty() ? "" : " that passes the filter",
                            contents.describe_rest(capture)));
  }
  if (feeds.size() > 1 || (feeds.front().sessions.size() > 1 && returns_ > returns_max)) {
    throw Error(fmt::format(
        "{} holds several feeds: {}. Pick one, as with --filter 'dst host ADDRESS and port PORT'",
        path.string(), contents.describe_feeds()));
  }

  Span added;
  for (auto& [session, seen] : seen_) {
    // If these files themselves took the stream to its end, their own time has stepped back.
    const bool reached_end = seen.present.first && seen.present.last >= end;
    if (seen.added.first && *seen.added.first < end && !reached_end) {
      refuse_older(path, *seen.added.first, end);
    }
    if (seen.too_late.first && *seen.too_late.first < end && !seen.added.first &&
        !seen.present.first) {
      refuse_older(path, *seen.too_late.first, end);
    }
    if (seen.added.first) {
      for (const TimeNs time : {*seen.added.first, seen.added.last}) {
        added.add(time);
        seen.present.add(time);
      }
    }
    seen.added = {};
  }
  end = std::max(end, added.last);
  return {path, added.first, CapturePart{std::move(feeds.front().lines)}};
}

void CaptureSurvey::conclude(ImportPlan& plan, const Stream* stream) const {
  plan.reorder_wait = std::chrono::nanoseconds(reorder_wait_);
  plan.session_wait = std::chrono::nanoseconds(session_wait_);
  for (const auto& entry : seen_) {
    const Session& session = *entry.first;
    if (stream != nullptr) {
      repeats_.compare_with_journal(session, entry.second.stream_next.value_or(1), *stream,
                                    options_);
    }
    if (entry.second.follows_another) plan.from_start.insert(session.name);
    session.gaps.for_each_within(entry.second.lowest, entry.second.highest, [&](const auto& gap) {
      plan.old_gaps.push_back(describe_gap(session.name, gap.first, gap.end));
    });
  }
}

void CaptureSurvey::take(const std::filesystem::path& path, const Packet& packet, TimeNs time) {
  Session& session = sessions_.of(packet);
  Seen& seen = seen_[&session];
  if (seen_.size() > sessions_max) {
    throw Error(fmt::format("{} holds over {} sessions; pick one feed with --filter", path.string(),
                            sessions_max));
  }
  if (!seen.stream_next) seen.follows_another = file_has_messages_;
  if (packet.count != 0) file_has_messages_ = true;
  seen.lowest = seen.follows_another ? 1 : std::min(seen.lowest, packet.first);
  seen.highest = std::max(seen.highest, packet.end());
  if (packet.count != 0) session.sample(packet.first, first_message(packet));
  repeats_.take(session, packet, time);

  const std::optional<TimeNs> hole_opened = seen.holes.remove(packet.first, packet.end());
  if (hole_opened) reorder_wait_ = std::max(reorder_wait_, clock_ - *hole_opened + 1);
  const bool is_new = hole_opened || packet.end() > session.next;
  if (is_new) note_order(seen, packet);
  if (packet.count != 0) {
    const std::uint64_t late = session.count_passed_over(packet.first, packet.end());
    if (is_new) seen.added.add(time);
    if (late != 0) seen.too_late.add(time);
    const bool starts_in_stream = packet.first < seen.stream_next.value_or(session.next);
    if (starts_in_stream && late < packet.count) seen.present.add(time);
  }
  // Where a session's first packet was the wild one, those after it fall in the hole that it made.
  const bool is_ahead = packet.first > session.next && (seen.stream_next || session.journalled);
  has_jumped_ = has_jumped_ || ((hole_opened || is_ahead) && session.sample_number != 0);
  if (!seen.stream_next) seen.stream_next = session.next;
  seen.holes.add({session.next, packet.first, clock_});
  session.next = std::max(session.next, packet.end());
}

/// Call it for each packet that tells something new of a session.
void CaptureSurvey::note_order(Seen& seen, const Packet& packet) {
  if (packet.count != 0 && std::exchange(last_to_add_, &seen) != &seen && seen.succeeded_at) {
    ++returns_;
  }
  if (seen.succeeded_at) {
    session_wait_ = std::max(session_wait_, clock_ - *seen.succeeded_at + 1);
  } else if (&seen != newest_) {
    if (newest_ != nullptr) {
      newest_->succeeded_at = clock_;
      newest_->holes.shrink_to(0);
    }
    newest_ = &seen;
  }
}

}  // namespace fanwire::feed
