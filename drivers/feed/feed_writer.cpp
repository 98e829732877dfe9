#include "feed/feed_writer.hpp"

#include "feed/calendar.hpp"

namespace fanwire::feed {

FeedWriter::FeedWriter(Stream& stream, Log log)
    : stream_(stream),
      tally_(stream, std::move(log)),
      itch_keys_(stream.recovered().notes),
      announced_(stream.recovered().notes.contains(incremental_note) &&
                 stream.recovered().notes.contains(notes::time_zone)) {
  static_cast<void>(announce());  // On a full disk, `begin` tries again.
}

Status FeedWriter::announce() {
  if (announced_) return Status::ok;
  Batch batch = untimed_batch();
  Status status = batch.note(notes::time_zone, exchange_time_zone);
  if (status == Status::ok) status = batch.note(incremental_note, "1");
  announced_ = status == Status::ok;
  return status;
}

Status FeedWriter::begin(const Source& source) {
  source_.clear();
  Status status = announce();
  Batch batch = untimed_batch();
  if (status == Status::ok) status = batch.note(source.is_iex ? notes::iex : notes::itch, "1");
  if (status == Status::ok && !source.is_iex) status = itch_keys_.enter(batch, source.locate_scope);
  if (status == Status::ok) status = batch.begin_source(source.name, source.next_number);
  if (status == Status::ok) status = batch.note(notes::source, source.name);
  if (status != Status::ok) return status;
  source_ = source.name;
  tally_.sessions.add();
  return Status::ok;
}

}  // namespace fanwire::feed
