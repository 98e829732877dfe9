#include "client/session.hpp"

#include "base/error.hpp"
#include "client/start.hpp"

namespace fanwire::client {

using stream::Request;
using Mode = Reader::Mode;

Session::Session(PollerContext& poller, std::filesystem::path root, std::string_view stream)
    : poller_(poller),
      root_(std::move(root)),
      monitor_(Monitor::of(root_, stream)),
      gatherer_(*this),
      news_(poller.attention) {
  if (!connect()) gatherer_.reset(monitor_->view_of_files(), nullptr);
}

Session::~Session() {
  for (const auto& reader : readers_) {
    if (!reader) continue;
    reader->ended = true;
    reader->own_replay.reset();
    reader->memory = {};
  }
  disconnect();
}

bool Session::serves(const std::filesystem::path& root, std::string_view stream) const {
  return root == root_ && stream == monitor_->directory().stream() &&
         !monitor_->directory().deleted();
}

bool Session::connect() {
  auto connection = Connection::open(monitor_->directory());
  if (!connection) return false;
  if (poller_.wait == Wait::spin) connection->spin_for_reply = std::chrono::microseconds(200);
  auto view = monitor_->view_through(*connection);
  const base::Fd memory = base::create_shared_memory("fanwire-poller", sizeof(ring::PollerPage));
  base::Mapping page(memory, sizeof(ring::PollerPage), base::Access::write);
  Request request{Request::Kind::attach_poller};
  if (poller_.wait != Wait::spin) request.flags |= Request::sleeps;
  if (poller_.epoll) request.flags |= Request::wants_descriptor;
  auto carried = connection->call(request, {&memory, &idle_event_});
  if (!carried) return false;
  page.populate(base::Access::read, 0, page.size());

  stop_all();
  Link& link = link_.emplace(Link{std::move(*connection), std::move(page), {}});
  gatherer_.reset(std::move(view), link.page.as<ring::PollerPage>());
  awaiting_engine_ = false;
  monitor_->watch_connection(news_, link.connection);
  if (poller_.epoll && !carried->empty()) {
    poller_.epoll->add(link.descriptor.emplace(std::move(carried->front())).fd(), EPOLLIN);
  }
  return true;
}

void Session::disconnect() {
  monitor_->forget(news_);
  if (link_ && link_->descriptor) poller_.epoll->remove(link_->descriptor->fd());
  if (link_) link_->connection.channel().shut_down();  // A forked child may hold it too.
  link_.reset();
  awaiting_engine_ = false;
  news_.engine_lost = false;
}

void Session::stop_all() {
  for (const auto& reader : readers_) {
    if (!reader) continue;
    stop(*reader);
    restart(*reader);
  }
}

// Without a live link of its own, the session may not have heard of an engine or of new records.
std::shared_ptr<View> Session::current_view() {
  news_.look_again = true;
  auto connection = Connection::open(monitor_->directory());
  return connection ? monitor_->view_through(*connection) : monitor_->view_of_files();
}

std::uint16_t Session::next_index() {
  if (free_indexes_.empty()) {
    if (readers_.size() == subscribers_max) {
      base::fail("the stream has reached its limit of {} subscribers", subscribers_max);
    }
    free_indexes_.push_back(static_cast<std::uint16_t>(readers_.size()));
    readers_.emplace_back();
  }
  return free_indexes_.back();
}

std::shared_ptr<Reader> Session::make_reader(const SubscribeOptions& options, std::uint16_t index) {
  auto reader = std::make_shared<Reader>(options);
  reader->index = index;
  reader->session = this;
  if (!options.cursor.empty()) {
    reader->cursor =
        std::make_unique<Cursor>(cursors_folder_of(monitor_->directory()), options.cursor);
  }
  if (options.controls && !reader->controls) {
    reader->numbering = std::make_unique<Numbering>(monitor_->directory().stream(), root_);
  }
  return reader;
}

bool Session::places_exactly(const SubscribeOptions& options) noexcept {
  return options.from.kind == Position::Kind::time && options.cursor.empty() && !options.resume;
}

std::shared_ptr<Reader> Session::subscribe(const SubscribeOptions& options) {
  auto reader = make_reader(options, next_index());
  if (link_ && link_->connection.channel().hung_up()) news_.engine_lost = true;
  // Without an engine, it starts with the session's next view.
  const bool linked = has_engine();
  place_reader(*reader, options, linked ? *gatherer_.view() : *current_view());
  if (linked) start(*reader, places_exactly(options));
  reader->restart = reader->mode == Mode::stopped;
  free_indexes_.pop_back();
  enter(reader);
  return reader;
}

void Session::enter(const std::shared_ptr<Reader>& reader) {
  readers_[reader->index] = reader;
  ++poller_.open_subscriptions;
  touch(*reader);
}

replay::Bounds Session::bounds_to_ask(const Reader& reader, bool is_placed) const {
  View& view = *gatherer_.view();
  if (reader.seeking()) return {view.progress().tail.load()};
  replay::Bounds bounds = reader.bounds;
  if (!is_placed)
    bounds.from.place = journal::approach(view.segments(), view.progress(), bounds.from);
  return bounds;
}

std::optional<base::Mapping> Session::ask_for_ring(const Reader& reader, bool is_placed) {
  const Sequence next = gatherer_.view()->progress().tail.load().sequence;
  const Request request{Request::Kind::subscribe, 0, reader.index, bounds_to_ask(reader, is_placed),
                        std::string_view(reader.name)};
  if (reader.bounds.from.sequence + ring::capacity > next) monitor_->prepare_for_live();
  const base::Fd memory = base::create_shared_memory("fanwire-ring", ring::memory_bytes);
  const base::Fd keys = base::share_bytes("fanwire-filter", as_bytes(reader.encoded_filter()));
  base::Mapping ring(memory, ring::memory_bytes, base::Access::write);
  if (!ask(request, {&memory, &keys})) return std::nullopt;
  return ring;
}

void Session::read_ring(Reader& reader, base::Mapping ring) {
  reader.memory = std::move(ring);
  gatherer_.start(reader);
  reader.had_engine = true;
}

void Session::start(Reader& reader, bool is_placed) {
  if (aide_) return start_aided(reader);
  if (link_) {
    if (auto ring = ask_for_ring(reader, is_placed)) read_ring(reader, std::move(*ring));
    return;
  }
  const replay::Bounds bounds = bounds_to_ask(reader, is_placed);
  reader.memory = base::Mapping::anonymous(ring::memory_bytes);
  if (!reader.seeking()) own_replays_.start(reader, *gatherer_.view(), bounds);
  gatherer_.start(reader);
}

bool Session::ask(const Request& request, std::initializer_list<const base::Fd*> descriptors) {
  if (link_->connection.call(request, descriptors)) return true;
  news_.engine_lost = true;
  look_again_soon();
  return false;
}

void Session::attend(Harvest& harvest) {
  try {
    find_engine(harvest);
  } catch (const Error& error) {
    for (const auto& reader : readers_) {
      if (reader && !reader->ended) fail(*reader, error, harvest);
    }
  }
  for (Reader* reader : std::exchange(touched_, {})) {
    reader->touched = false;
    try {
      act_on(*reader, harvest);
    } catch (const Error& error) {
      fail(*reader, error, harvest);
    }
  }
  if (own_replays_.next() == nullptr) return;
  look_again_soon();
  if (gatherer_.has_queued()) return;
  Reader& reader = *own_replays_.next();
  try {
    own_replays_.step(gatherer_.view()->progress().tail.load());
    if (!reader.gated) gatherer_.enqueue(reader, reader.own_replay->ring.written());
  } catch (const Error& error) {
    fail(reader, error, harvest);
  }
}

void Session::find_engine(Harvest& harvest) {
  if (std::exchange(reattaching_, false) && !news_.engine_lost) {
    const std::shared_ptr<View> view = gatherer_.view();
    stop_all();
    disconnect();
    if (connect() && gatherer_.view() == view) return;
    news_.engine_lost = true;
  }
  const bool lost = news_.engine_lost;
  if (lost) {
    if (aide_) miss_engine();
    stop_all();
    disconnect();
  }
  if (!news_.look_again.exchange(false) && !lost) return;
  if (link_) {
    for (const auto& reader : readers_) {
      if (reader && !reader->ended && reader->told_subscribed)
        reader->tell_of_stall(harvest, *gatherer_.view());
    }
    return;
  }
  if (monitor_->directory().deleted()) {
    base::fail("the stream '{}' was deleted", monitor_->directory().stream());
  }
  if (connect()) {
    for (const auto& reader : readers_) {
      if (!reader || reader->ended || !(reader->had_engine || reader->told_lost)) continue;
      reader->tell_subscribed(harvest);
      if (!reader->told_lost) reader->tell(harvest, Event::Kind::engine_lost);
      reader->tell(harvest, Event::Kind::engine_back);
      reader->told_lost = reader->told_caught_up = false;
    }
    return;
  }
  if (auto view = monitor_->view_of_files(); view != gatherer_.view()) {
    stop_all();
    gatherer_.reset(std::move(view), nullptr);
  }
  for (const auto& reader : readers_) {
    if (reader) own_replays_.wake(*reader);
  }
}

void Session::act_on(Reader& reader, Harvest& harvest) {
  if (reader.ended) {
    remove(reader);
    return;
  }
  if (reader.starting) return;
  reader.tell_subscribed(harvest);
  if (reader.failure) std::rethrow_exception(reader.failure);
  bool restarting = std::exchange(reader.restart, false);
  if (restarting) stop(reader);
  View& view = *gatherer_.view();
  check_reader(reader, view);
  restarting = review_reader(reader, view, [&] { stop(reader); }) || restarting;
  const auto missing = reader.gate->take_missing();
  if (missing) reader.tell(harvest, Event::Kind::gap, *missing);
  if (std::exchange(reader.changed, false)) reader.tell(harvest, Event::Kind::changed);
  if (restarting) {
    start(reader);
  } else if (reader.mode == Mode::joining) {
    gatherer_.follow(reader, harvest);
  } else if (reader.shelved && !reader.paused) {
    gatherer_.unshelve(reader, harvest);
  }
  if (missing && reader.mode == Mode::ring) gatherer_.note_drained(reader);
  if (link_) reader.tell_of_stall(harvest, view);
  if (!link_ && reader.seeking()) reached_tail(reader, harvest);
  if (reader.paused && link_) {
    gatherer_.shelve(reader);
  } else if (reader.paused) {
    stop(reader);  // Its own replay would never rest.
    reader.restart = true;
  }
}

void Session::stop(Reader& reader) {
  gatherer_.stop(reader);
  own_replays_.stop(reader);
}

void Session::remove(Reader& reader) {
  stop(reader);
  if (aide_) {
    remove_aided(reader);
  } else {
    reader.memory = {};
    if (link_) ask({Request::Kind::unsubscribe, 0, reader.index});
  }
  free_indexes_.push_back(reader.index);
  readers_[reader.index].reset();
}

void Session::reached_tail(Reader& reader, Harvest& harvest) {
  look_again_soon();  // With nothing to tell, the poll must still not count as an empty one.
  if (link_) {
    monitor_->prepare_for_live();
    reader.gate->lag_counts_from =
        std::min(reader.gate->lag_counts_from, reader.bounds.from.sequence);
    if (!std::exchange(reader.told_caught_up, true)) reader.tell(harvest, Event::Kind::caught_up);
    return;
  }
  reader.tell_of_tear(harvest, *gatherer_.view());
  if (!std::exchange(reader.told_lost, true)) reader.tell(harvest, Event::Kind::engine_lost);
  if (!std::exchange(awaiting_engine_, true)) monitor_->await_engine(news_);
}

void Session::touch(Reader& reader) {
  if (!std::exchange(reader.touched, true)) touched_.push_back(&reader);
  look_again_soon();
}

void Session::restart(Reader& reader) {
  reader.restart = true;
  touch(reader);
}

void Session::end(Reader& reader) {
  if (!std::exchange(reader.ended, true)) --poller_.open_subscriptions;
  touch(reader);
}

void Session::fail(Reader& reader, const Error& error, Harvest& harvest) {
  Event event{
      .kind = Event::Kind::failed, .sequence = reader.bounds.from.sequence, .reason = error.what()};
  if (const auto* refused = dynamic_cast<const BookmarkRefused*>(&error))
    event.refused = refused->cause();
  reader.met_shortage = detail::is_shortage(error);
  reader.tell(harvest, std::move(event));
  end(reader);
}

void Session::miss_segment(Reader& reader, journal::SegmentNumber number, Harvest& harvest) {
  // A replay reports what retention removed. The engine knows of no other loss while it has the
  // file mapped, and would only send the reader there again.
  if (!link_ || number < gatherer_.view()->progress().oldest_segment) return restart(reader);
  // The next engine's retention may have acted before the news of this one's end has come.
  if (link_->connection.channel().hung_up()) {
    news_.engine_lost = true;
    return restart(reader);
  }
  fail(reader,
       Error(monitor_->directory().path_of(journal::Directory::segment_name(number)) +
             " was removed or damaged under the running engine"),
       harvest);
}

base::ParkWord* Session::park_word() const noexcept {
  return link_ ? &link_->page.as<ring::PollerPage>()->park : nullptr;
}

void Session::clear_descriptor() noexcept {
  if (link_ && link_->descriptor) link_->descriptor->wait(0);
}

}  // namespace fanwire::client
