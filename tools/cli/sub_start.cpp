#include "sub_start.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "feed/describe.hpp"
#include "output.hpp"
#include "process.hpp"

namespace fanwire::cli {

using Kind = Position::Kind;

bool SubStart::cursor_has_place() const {
  if (subscription_.cursor.empty()) return false;
  return std::ranges::any_of(access().cursors(), [&](const auto& cursor) {
    return cursor.name == subscription_.cursor && cursor.next_seq != 0;
  });
}

void SubStart::settle(const Selection& selection) {
  resumes_ = cursor_has_place();
  try {
    selection.resolve_range(stream_, subscription_);
  } catch (const feed::UnknownSession& unknown) {
    if (resumes_) return;
    if (subscription_.until && subscription_.until->kind == Kind::now) throw;
    report(fmt::format("{}; waiting for it", unknown.what()));
    await_session(selection);
  }
  if (resumes_) return;
  const std::optional<Position>& until = subscription_.until;
  refuse_backwards(subscription_.from, until);
  if (subscription_.from.kind == Kind::now && until && until->kind == Kind::time) {
    refuse_backwards(Position::time(stream_time(access().range())), until);
  }
  // Nothing will be printed, and digits are as likely to be meant as a date or a Unix time.
  const Position& from = subscription_.from;
  if (from.kind == Kind::sequence && from.value > 1 && until && until->kind == Kind::now) {
    if (const Sequence last = access().range().last_seq; from.value - 1 > last) {
      report(fmt::format("{} ends at sequence {}, before sequence {}", stream_, last, from.value));
    }
  }
}

/// A source's name holds the session's protocol, which only its first packet shows. So this
/// watches the stream until then, and the journal keeps what has come meanwhile.
void SubStart::await_session(const Selection& selection) {
  Subscriber watcher(stream_, {.until = subscription_.until,
                               .name = subscription_.name,
                               .dir = subscription_.dir,
                               .remote = subscription_.remote});
  const OnStopSignal on_stop([&] { watcher.stop(); });
  const auto ignore = [](const auto&) {};
  while (!stop_requested()) {
    // Looking reads the journal, so it is rationed.
    const auto next_look = std::chrono::steady_clock::now() + idle_period;
    bool has_news = false;
    while (!watcher.done() && std::chrono::steady_clock::now() < next_look) {
      if (watcher.wait(idle_period) && watcher.poll(ignore, ignore) != 0) has_news = true;
    }
    check_output_is_read();
    try {
      if (has_news || watcher.ended()) return selection.resolve_range(stream_, subscription_);
    } catch (const feed::UnknownSession&) {
      if (watcher.ended()) throw;
    }
  }
}

/// The time that the stream is known to have reached. A feed may be a recording, whose times
/// trail the clock.
TimeNs SubStart::stream_time(const Range& range) const {
  const bool is_feed = !feed::feed_info(access().notes()).time_zone.empty();
  return is_feed ? range.last_time : std::max(range.last_time, absl::GetCurrentTimeNanos());
}

/// For a sequence or a time.
bool SubStart::is_past(const Position& position) const {
  const Range range = access().range();
  return position.kind == Kind::time ? position.at <= stream_time(range)
                                     : position.value <= range.last_seq;
}

void SubStart::explain_wait() const {
  if (resumes_) return;
  const Position& from = subscription_.from;
  if (from.kind == Kind::source) {
    report(fmt::format("waiting for message {} of {}", from.value, from.source_name));
  } else if (from.kind == Kind::time && !is_past(from)) {
    report(fmt::format("{} has not reached {} yet; waiting for it", stream_, to_text(from)));
  } else if (from.kind == Kind::sequence && !is_past(Position::sequence(from.value - 1))) {
    report(fmt::format("{} has not reached sequence {} yet; waiting for it", stream_, from.value));
  }
}

}  // namespace fanwire::cli
