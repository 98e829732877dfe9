#include "client/reader.hpp"

#include "base/error.hpp"
#include "client/session.hpp"

namespace fanwire::client {

void Reader::note_change(const Change& change) {
  restart = restart || change.differs;
  changed = true;
  session->touch(*this);
}

void Reader::set_paused(bool wanted) {
  if (!ended && std::exchange(paused, wanted) != wanted) session->touch(*this);
}

void Reader::commit_through(std::optional<Sequence> last) {
  if (!last && !ended) session->pass_quiet(*this);
  commit(last ? journal::Mark{0, *last + 1} : passed);
}

Bookmark Reader::bookmark() {
  if (!ended) session->pass_quiet(*this);
  return bookmark_at(passed);
}

Bookmark Reader::bookmark_at(journal::Mark mark) const {
  Bookmark made{.stream_id = stream_id, .epoch = epoch, .end = end_point};
  const Point point = trail_.point_of(mark);
  if (seeking() || gate->has_missing() || point == Point{awaited}) return made;
  if (point.next < gate->guessed_until()) return made;
  made.at = point;
  if (is_in_snapshot(mark)) made.snapshot_end = bounds.latest.sequence;
  if (gate->minds_lag_at(journal::never - 1)) made.lag_from = gate->lag_counts_from;
  return made;
}

void Reader::tell(Harvest& harvest, Event event) const {
  event.tag = tag;
  // A follower keeps only `passed` up to date.
  if (bookmarks) event.bookmark = bookmark_at(journal::later_of(bounds.from, passed));
  harvest.add_event(std::move(event));
}

void Reader::tell_gap(Harvest& harvest, Gap gap, TimeNs time) {
  if (bookmarks && gap.cause == Gap::Cause::feed) trail_.add_gap(bounds.from, passed.sequence);
  tell(harvest,
       {.kind = Event::Kind::gap, .sequence = bounds.from.sequence, .gap = gap, .time = time});
}

void Reader::tell_record(Harvest& harvest, const detail::Record& record) {
  using detail::RecordKind;
  if (record.kind() == RecordKind::gap) {
    return tell_gap(harvest, journal::gap_of(record), controls ? record.time : 0);
  }
  Event event{.kind = Event::Kind::control, .sequence = bounds.from.sequence, .time = record.time};
  const auto [one, other] = journal::values_of(record);
  const auto number = journal::body_of<std::uint64_t>(record);
  if (record.kind() == RecordKind::source) {
    event.control = {Control::Kind::source, other, {}, number};
  } else if (record.kind() == RecordKind::note) {
    event.control = {Control::Kind::note, one, other};
  } else {
    event.control = {Control::Kind::epoch, {}, {}, number};
  }
  tell(harvest, std::move(event));
}

void Reader::close() {
  if (!ended) session->end(*this);
  cursor.reset();
}

void Reader::begin(View& view) {
  if (bookmarks && !seeking()) trail_.start(bounds.from, point_of(view, bounds.from));
  // A gap at the start is in no record, so no cursor may stand there until it has been delivered.
  passed = gate->has_missing() ? journal::Mark{0, awaited} : bounds.from;
  if (cursor) commit(passed);
}

void Reader::commit(journal::Mark mark) {
  if (!cursor) base::fail("the subscription has no cursor, or is closed");
  if (seeking() || mark.sequence == awaited) return;
  cursor->store(
      {stream_id, epoch, mark, is_in_snapshot(mark) ? bounds.latest : journal::Mark{0, 0}});
}

void Reader::tell_of_stall(Harvest& harvest, const View& view) {
  const journal::Progress& progress = view.progress();
  const Status stall = progress.stall();
  if (std::exchange(told_stall, stall) == stall) return;
  const bool stalled = stall != Status::ok;
  tell(harvest, {.kind = stalled ? Event::Kind::stalled : Event::Kind::resumed,
                 .sequence = progress.tail.load().sequence,
                 .reason = std::string(stalled ? describe(stall) : "")});
}

void Reader::tell_of_tear(Harvest& harvest, View& view) {
  if (view.hosted() || told_torn || bounds.from.sequence < view.progress().tail.load().sequence)
    return;
  const auto tear = view.tear();
  told_torn = tear.has_value();
  if (tear) tell(harvest, Event::Kind::gap, *tear);
}

bool Reader::is_far_behind(const View& view, Sequence next) const noexcept {
  const Sequence end = std::min(view.progress().tail.load().sequence, bounds.until.sequence);
  return end > next + Sequence{ring::capacity} * ring::Entry::pointers_max;
}

std::uint32_t Reader::admit(detail::Delivery run, Harvest& harvest) {
  run.count = gate->admit(run.base, run.offsets, run.count);
  if (!numbering || run.count == 0) return run.count;
  std::optional<Control> change;
  const std::uint32_t count = numbering->take(run, change);
  if (change) {
    const Message first_message = run.message(0, tag);
    change->name = harvest.keep(change->name);
    tell(harvest, {.kind = Event::Kind::control,
                   .sequence = first_message.sequence,
                   .control = *change,
                   .time = first_message.time});
  }
  return count;
}

void Reader::fall_behind() {
  gate->fell_behind = true;
  session->restart(*this);
}

std::string Reader::encoded_filter() const {
  std::string encoded;
  // Wanting everything is how one that awaits its start is woken for each burst.
  if (seeking()) {
    fanout::Filter::encode_prefix(encoded, {});
    return encoded;
  }
  for (const std::string& key : wanted_keys()) fanout::Filter::encode_key(encoded, key);
  for (const std::string& prefix : wanted_prefixes())
    fanout::Filter::encode_prefix(encoded, prefix);
  return encoded;
}

}  // namespace fanwire::client
