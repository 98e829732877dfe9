#include "client/start.hpp"

#include "base/error.hpp"
#include "journal/seek.hpp"

namespace fanwire::client {
namespace {

using journal::Mark;
using Kind = Position::Kind;

void refuse_backwards(const Position& from, const Position& until, const replay::Bounds& bounds,
                      Mark tail) {
  const bool same_kind = from.kind == until.kind;
  if (same_kind && from.kind == Kind::time && until.at < from.at) {
    throw BackwardsRange("the range runs backwards: it ends at an earlier time than it starts");
  }
  const Sequence first =
      from.kind == Kind::snapshot ? bounds.latest.sequence : bounds.from.sequence;
  // A time that no message has reached says nothing of sequences, and the journal's start moves.
  const bool comparable = from.kind != Kind::earliest && !(same_kind && from.kind == Kind::time) &&
                          (until.kind == Kind::sequence ||
                           (until.kind == Kind::time && bounds.until.sequence < tail.sequence));
  const bool both_sequences = same_kind && from.kind == Kind::sequence;
  if (comparable && (both_sequences ? until.value < from.value : first > bounds.until.sequence)) {
    throw BackwardsRange(fmt::format("the range runs backwards: from {} until {}", first,
                                     bounds.until.sequence - 1));
  }
}

void refuse_increments(const View& view, std::string_view what) {
  if (!view.state().incremental) return;
  base::fail(
      "{} is refused: the stream carries an exchange's increments, so a key's latest message is "
      "not its state; replay the key instead",
      what);
}

/// Where its cursor or its bookmark puts it, if either does.
std::optional<Cursor::Point> find_resumption(const Reader& reader, const SubscribeOptions& options,
                                             View& view, Mark tail) {
  const Bookmark bookmark = options.resume.value_or(Bookmark{});
  if (bookmark.stream_id != 0 && bookmark.stream_id != reader.stream_id) {
    throw BookmarkRefused(
        BookmarkRefused::Cause::other_stream,
        fmt::format("the stream '{}' is not the one that the subscription was reading: it was "
                    "deleted and created again, or only shares the name (its id is {:016x}, not "
                    "{:016x})",
                    view.segments().directory().stream(), reader.stream_id, bookmark.stream_id));
  }
  auto point = reader.cursor
                   ? reader.cursor->resume(view.segments().directory(), view.epochs(), tail)
                   : std::nullopt;
  if (bookmark.at.next == 0) return point;
  point = {.from = mark_of(view, bookmark, bookmark.at)};
  if (bookmark.snapshot_end > bookmark.at.next) {
    point->snapshot = mark_of(view, bookmark, {bookmark.snapshot_end});
  }
  return point;
}

/// Then a key's latest message here may not be its latest.
bool snapshot_spans_leap(const replay::Bounds& bounds, View& view) {
  const journal::Progress& progress = view.progress();
  const Sequence leapt_to = progress.leapt_to;
  return bounds.from.sequence < std::min(leapt_to, bounds.latest.sequence) &&
         journal::earliest_sequence(view.segments(), progress.oldest_segment,
                                    progress.tail.load()) < leapt_to;
}

/// A replica may have lost its tail, which it fetches again into other places.
void forget_stale_places(Reader& reader, View& view) {
  if (reader.mode != Reader::Mode::stopped || !view.segments().directory().is_replica()) return;
  const Mark tail = view.progress().tail.load();
  replay::Bounds& bounds = reader.bounds;
  for (Mark* mark : {&bounds.from, &bounds.until, &bounds.latest, &reader.passed}) {
    const Mark checked = journal::without_stale_place(view.segments(), *mark, tail);
    if (std::exchange(*mark, checked).place != checked.place) reader.gate->forget_places();
  }
}

}  // namespace

void place_reader(Reader& reader, const SubscribeOptions& options, View& view) {
  const Mark tail = view.progress().tail.load();
  const auto sequence_of = [&](const Position& position) {
    return position.kind == Kind::earliest
               ? journal::earliest_sequence(view.segments(), view.progress().oldest_segment, tail)
               : position.value;
  };
  replay::Bounds& bounds = reader.bounds = {tail};
  Gate& gate = *(reader.gate = std::make_unique<Gate>(options));
  reader.epoch = view.epochs().back().id;
  reader.stream_id = view.segments().directory().stream_id();
  bounds.controls = reader.controls ? 1 : 0;
  gate.numbered = reader.numbering != nullptr;

  const Position& from = options.from;
  const auto resumed = find_resumption(reader, options, view, tail);
  if (resumed) {
    bounds.from = resumed->from;
    bounds.latest = resumed->snapshot;
  } else if (from.kind == Kind::time || from.kind == Kind::source) {
    gate.start_at(from);
  } else if (from.kind == Kind::snapshot) {
    bounds.from = {0, 1};
    bounds.latest = tail;
    refuse_increments(view, "a snapshot");
  } else if (from.kind != Kind::now) {
    bounds.from = {0, std::max<Sequence>(sequence_of(from), 1)};
  }

  const bool end_moves =
      options.until && (options.until->kind == Kind::now || options.until->kind == Kind::earliest);
  if (end_moves && options.resume && options.resume->end.next != 0) {
    bounds.until = mark_of(view, *options.resume, options.resume->end);
  } else if (options.until && options.until->kind == Kind::now) {
    bounds.until = tail;
  } else if (options.until && options.until->kind == Kind::time) {
    gate.end_at(options.until->at);
  } else if (options.until) {
    bounds.until.sequence = std::min(sequence_of(*options.until), journal::never - 1) + 1;
  }
  if (end_moves && options.bookmarks) reader.end_point = point_of(view, bounds.until);
  gate.review(view, bounds);
  // One that has a bookmark was found sound before, though the stream may since have passed its
  // end. A source's lost numbers have no sequences to compare.
  const bool is_new = !resumed && options.resume.value_or(Bookmark{}).stream_id == 0;
  const bool is_guessed = from.kind == Kind::source && gate.lacks_before() != 0;
  if (options.until && is_new && !gate.has_missing() && !is_guessed)
    refuse_backwards(from, *options.until, bounds, view.progress().tail.load());
  reader.lacks_before = gate.lacks_before();
  if (snapshot_spans_leap(bounds, view)) reader.lacks_before = view.progress().leapt_to;
  if (!resumed && from.kind == Kind::earliest && bounds.from.sequence > 1)
    reader.lacks_before = bounds.from.sequence;
  check_reader(reader, view);

  const bool from_history = bounds.from.sequence < tail.sequence;
  if (options.on_lag == OnLag::conflate || !from_history) gate.lag_counts_from = tail.sequence;
  if (options.resume && options.resume->lag_from != 0)
    gate.lag_counts_from = options.resume->lag_from;
  const bool is_future = bounds.from.sequence > view.progress().tail.load().sequence;
  reader.awaited = is_future && !resumed ? bounds.from.sequence : 0;
  // The engine would wait for it with a live ring, which carries no control records.
  if (is_future && reader.controls) gate.start_at(Position::sequence(bounds.from.sequence));
  reader.first = std::max(bounds.from.sequence, bounds.latest.sequence);
  reader.begin(view);
}

bool review_reader(Reader& reader, View& view, const std::function<void()>& stop) {
  if (!reader.gate->needed()) return false;
  Gate& gate = *reader.gate;
  replay::Bounds& bounds = reader.bounds;
  const bool was_seeking = gate.seeking();
  // Before the review, so that what is conflated is known not to pass an end at a time.
  const journal::Mark tail = view.progress().tail.load();
  const bool moved = gate.review(view, bounds);
  // With its end found, less may be waiting than it seemed.
  if (std::exchange(gate.fell_behind, false) && !moved) {
    if (gate.on_lag() == OnLag::disconnect) {
      base::fail(
          "the subscription fell behind and is disconnected, as it asked: sequences {} to {} were "
          "not delivered",
          bounds.from.sequence, std::min(tail.sequence, bounds.until.sequence) - 1);
    }
    bounds.latest = tail;
    bounds.thinning = replay::Bounds::Thinning::conflate;
    gate.lag_counts_from = tail.sequence;
  }
  if (!moved) return false;
  stop();
  if (was_seeking) {
    reader.begin(view);
  } else if (bounds.from.sequence > bounds.until.sequence) {
    bounds.from = bounds.until;  // It had passed only messages that it did not want.
  }
  return true;
}

void check_reader(Reader& reader, View& view) {
  if (reader.gate->on_lag() == OnLag::conflate) refuse_increments(view, "conflation");
  const std::span<const Epoch> epochs = view.epochs();
  if (reader.epoch == epochs.back().id) return forget_stale_places(reader, view);
  replay::Bounds& bounds = reader.bounds;
  try {
    if (reader.has_begun()) bounds.from = journal::carry_over(bounds.from, reader.epoch, epochs);
    // These were once the journal's end, unless their places are 0.
    for (Mark* end : {&bounds.until, &bounds.latest}) {
      if (end->place != 0) journal::carry_over(*end, reader.epoch, epochs);
    }
  } catch (const Error& error) {
    refuse_fork(error);
  }
  const Mark tail = view.progress().tail.load();
  bounds.until.place = std::min(bounds.until.place, tail.place);
  if (!reader.has_begun()) bounds.from.place = 0;
  reader.passed.place = 0;
  reader.gate->forget_places();
  reader.epoch = epochs.back().id;
  forget_stale_places(reader, view);
}

}  // namespace fanwire::client
