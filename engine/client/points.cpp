#include "client/points.hpp"

#include "base/error.hpp"
#include "journal/scan.hpp"
#include "journal/seek.hpp"

namespace fanwire::client {
namespace {

using journal::Mark;
using journal::Place;
using Cause = BookmarkRefused::Cause;

/// Where the message before `next` ends, and then each of the feed's gaps between the two. The
/// first is 0 if that message cannot be read.
std::vector<Place> stops_before(View& view, Sequence next) {
  const Mark tail = view.progress().tail.load();
  std::vector<Place> stops{0};
  bool passed = false;
  const Place from = journal::approach(view.segments(), view.progress(), {0, next});
  for (auto number = std::max(view.progress().oldest_segment.load(), journal::segment_of(from));
       !passed; ++number) {
    const auto segment = view.segments().find_first(number, journal::segment_of(tail.place));
    if (!segment) break;
    number = segment->number();
    const auto on_record = [&](const detail::Record& record, std::uint32_t offset) {
      const Sequence sequence = segment->sequence_at(offset);
      const Place after = journal::place_at(number, offset + record.stride());
      const bool is_message = detail::Record::is_message(record.head);
      if (is_message && sequence + 1 == next) stops.front() = after;
      if (record.kind() == detail::RecordKind::gap && sequence == next) stops.push_back(after);
      passed = is_message && sequence >= next;
      return !passed;
    };
    journal::scan(*segment,
                  number == journal::segment_of(from) ? journal::offset_of(from)
                                                      : journal::first_record_offset,
                  view.segments().end_of(*segment, tail.place), on_record, [](std::uint32_t) {});
  }
  return stops;
}

}  // namespace

void refuse_fork(const Error& cause) {
  throw BookmarkRefused(Cause::forked,
                        fmt::format("the subscription cannot go on: it {}", cause.what()));
}

Point point_of(View& view, Mark mark) {
  if (mark.place == 0) return {mark.sequence};
  const std::vector<Place> stops = stops_before(view, mark.sequence);
  const auto gaps = std::upper_bound(stops.begin() + 1, stops.end(), mark.place) - stops.begin();
  return {mark.sequence, static_cast<std::uint32_t>(gaps - 1)};
}

Mark mark_of(View& view, const Bookmark& bookmark, Point point) {
  const std::span<const Epoch> epochs = view.epochs();
  if (std::ranges::find(epochs, bookmark.epoch, &Epoch::id) == epochs.end()) {
    throw BookmarkRefused(Cause::behind, fmt::format("this copy of the stream has not had epoch "
                                                     "{:016x}, which the subscription has read",
                                                     bookmark.epoch));
  }
  try {
    // At a fork the gaps may have been cut, and then it is safer to tell them all.
    if (journal::carry_over({1, point.next}, bookmark.epoch, epochs).place == 0) point.gaps = 0;
  } catch (const Error& error) {
    refuse_fork(error);
  }
  const Sequence tail = view.progress().tail.load().sequence;
  const std::vector<Place> stops =
      point.next > tail ? std::vector<Place>() : stops_before(view, point.next);
  if (point.next >= tail && point.gaps >= stops.size()) {
    throw BookmarkRefused(
        Cause::behind,
        fmt::format("this copy of the stream ends at sequence {}, which is before the "
                    "subscription's place",
                    tail - 1));
  }
  return {stops[std::min<std::size_t>(point.gaps, stops.size() - 1)], point.next};
}

}  // namespace fanwire::client
