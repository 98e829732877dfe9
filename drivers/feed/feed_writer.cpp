#include "feed/feed_writer.hpp"

#include "feed/calendar.hpp"

namespace fanwire::feed {

Status FeedWriter::begin(const Source& source) {
  source_.clear();
  Batch batch = untimed_batch();
  Status status = batch.note(source.is_iex ? notes::iex : notes::itch, "1");
  if (status == Status::ok) status = batch.note(notes::time_zone, exchange_time_zone);
  if (status == Status::ok && !source.is_iex) status = itch_keys_.enter(batch, source.locate_scope);
  if (status == Status::ok) status = batch.begin_source(source.name, source.next_number);
  if (status == Status::ok) status = batch.note(notes::source, source.name);
  if (status != Status::ok) return status;
  source_ = source.name;
  tally_.sessions.add();
  return Status::ok;
}

}  // namespace fanwire::feed
