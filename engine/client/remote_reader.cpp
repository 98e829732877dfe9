#include "client/remote_reader.hpp"

#include "base/error.hpp"
#include "client/remote_cursors.hpp"
#include "client/remote_session.hpp"

namespace fanwire::client {

void RemoteReader::start(detail::Uplink& uplink, std::string_view stream,
                         const SubscribeOptions& options, journal::KeyDictionary& dictionary) {
  dictionary_ = &dictionary;
  passed_ = options.resume.value_or(Bookmark{});
  if (!options.cursor.empty()) {
    cursor_ =
        std::make_unique<Cursor>(make_remote_cursors_folder(options.dir, stream), options.cursor);
    const auto point = cursor_->load();
    cursor_placed_ = point.has_value();
    if (point && passed_.at.next == 0) passed_ = bookmark_of(*point);
  }
  start_at(taken_ = passed_);
  try {
    line_ = uplink.subscribe(stream, options, *this);
  } catch (const BookmarkRefused& refused) {
    if (!cursor_placed_ || options.resume) throw;
    throw BookmarkRefused(refused.cause(),
                          fmt::format("the cursor '{}' cannot resume: {}; delete it to start again",
                                      options.cursor, refused.what()));
  }
  if (empty()) return;
  passed_ = items().front().after;
  place_cursor(items().front());
}

void RemoteReader::stop() noexcept {
  ended = true;
  line_.reset();
}

void RemoteReader::note_change(const Change& change) {
  (change.is_prefix ? prefix_changes_ : key_changes_)[std::string(change.text)] = change.wanted;
  session_.touch(*this);
}

void RemoteReader::set_paused(bool wanted) {
  if (!ended && std::exchange(paused_, wanted) != wanted) session_.touch(*this);
}

void RemoteReader::close() {
  if (!ended) session_.end(*this);
  cursor_.reset();
}

void RemoteReader::act() {
  line_->set_paused(paused_);
  if (key_changes_.empty() && prefix_changes_.empty()) return;
  line_->change({key_changes_.begin(), key_changes_.end()},
                {prefix_changes_.begin(), prefix_changes_.end()});
  key_changes_.clear();
  prefix_changes_.clear();
}

std::optional<KeyId> RemoteReader::intern(std::string_view key) {
  if (const auto known = dictionary_->find(key)) return known;
  if (!dictionary_->has_room_for(key)) return std::nullopt;
  return dictionary_->add(key);
}

std::size_t RemoteReader::gather(Harvest& harvest, std::size_t count_max) {
  std::size_t count = 0;
  for (const Item& item : items().subspan(items_taken_)) {
    if (count == count_max || !harvest.has_room() || ended) break;
    place_cursor(item);
    ++items_taken_;
    taken_ = item.after;
    snapshot_end_ = std::max(snapshot_end_, taken_.snapshot_end);
    if (item.count != 0) {
      harvest.add(delivery_of(item, tag_, dictionary_->names()));
      ++count;
    } else if (item.event) {
      Event event = take_event(item);
      event.tag = tag_;
      if (event.kind == Event::Kind::end || event.kind == Event::Kind::failed) session_.end(*this);
      harvest.add_event(std::move(event));
      ++count;
    }
  }
  return count;
}

void RemoteReader::release() noexcept {
  passed_ = taken_;
  if (items_taken_ != items().size()) return;
  items_taken_ = 0;
  clear();
}

void RemoteReader::fail(const Error& error, Harvest& harvest) {
  harvest.add_event({.kind = Event::Kind::failed,
                     .sequence = taken_.at.next,
                     .reason = error.what(),
                     .tag = tag_,
                     .bookmark = taken_});
  session_.end(*this);
}

// A new cursor must stand at the start before anything from there is delivered.
void RemoteReader::place_cursor(const Item& first) {
  if (!cursor_ || cursor_placed_) [[likely]] {
    return;
  }
  Bookmark start = first.after;
  if (first.count != 0) {
    start.at = {delivery_of(first, tag_, {}).message(0, 0).sequence};
  } else if (is_gap(first)) {
    return;
  }
  store(start);
}

void RemoteReader::commit_through(std::optional<Sequence> last) {
  if (!cursor_) base::fail("the subscription has no cursor, or is closed");
  Bookmark through = last ? taken_ : passed_;
  if (last) {
    through.pass(*last);
    through.snapshot_end = snapshot_end_;
  }
  store(through);
}

void RemoteReader::store(const Bookmark& bookmark) {
  if (bookmark.at.next == 0) return;
  cursor_->store(cursor_point_of(bookmark));
  cursor_placed_ = true;
}

}  // namespace fanwire::client
