#include "client/session.hpp"

#include "base/error.hpp"
#include "client/start.hpp"

namespace fanwire::client {

using stream::Request;
using Mode = Reader::Mode;

PollerContext::PollerContext(Wait its_wait) : wait(its_wait), attention(wait == Wait::descriptor) {
  if (wait == Wait::futex) base::ParkWord::check_kernel();
  if (wait != Wait::descriptor) return;
  epoll.emplace().add(attention.event(), base::Epoll::signals);
  attention.park.park(base::ParkWord::on_descriptor);
}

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
  if (poller_.wait == Wait::descriptor) request.flags |= Request::wants_descriptor;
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
  replaying_.clear();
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

std::shared_ptr<Reader> Session::subscribe(const SubscribeOptions& options) {
  auto reader = std::make_shared<Reader>(options);
  if (free_indexes_.empty()) {
    if (readers_.size() == subscribers_max) {
      base::fail("the stream has reached its limit of {} subscribers", subscribers_max);
    }
    free_indexes_.push_back(static_cast<std::uint16_t>(readers_.size()));
    readers_.emplace_back();
  }
  reader->index = free_indexes_.back();
  reader->session = this;
  if (!options.cursor.empty()) {
    reader->cursor = std::make_unique<Cursor>(monitor_->directory(), options.cursor);
  }
  if (link_ && link_->connection.channel().hung_up()) news_.engine_lost = true;
  // Without an engine, it starts with the session's next view.
  const bool linked = link_ && !news_.engine_lost;
  place_reader(*reader, options, linked ? *gatherer_.view() : *current_view());
  if (linked) start(*reader);
  reader->restart = reader->mode == Mode::stopped;
  free_indexes_.pop_back();
  readers_[reader->index] = reader;
  ++poller_.open_subscriptions;
  touch(*reader);
  return reader;
}

void Session::start(Reader& reader) {
  View& view = *gatherer_.view();
  const std::string filter = reader.encoded_filter();
  replay::Bounds bounds{view.progress().tail.load()};
  if (!reader.seeking()) {
    bounds = reader.bounds;
    bounds.from.place = journal::approach(view.segments(), view.progress(), bounds.from);
  }
  if (!link_) {
    reader.memory = base::Mapping::anonymous(ring::memory_bytes);
    if (reader.seeking()) return gatherer_.start(reader);
    reader.own_replay = std::make_unique<Reader::OwnReplay>(ring::Ring(reader.memory, reader.index),
                                                            view.journal(), filter, bounds);
    gatherer_.start(reader);
    run_own_replay(reader);
    return;
  }
  const base::Fd memory = base::create_shared_memory("fanwire-ring", ring::memory_bytes);
  const base::Fd keys = base::share_bytes("fanwire-filter", as_bytes(filter));
  reader.memory = base::Mapping(memory, ring::memory_bytes, base::Access::write);
  const Request request{Request::Kind::subscribe, 0, reader.index, bounds,
                        std::string_view(reader.name)};
  if (!ask(request, {&memory, &keys})) return;
  gatherer_.start(reader);
  reader.had_engine = true;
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
      if (reader && !reader->ended) fail(*reader, error.what(), harvest);
    }
  }
  for (Reader* reader : std::exchange(touched_, {})) {
    reader->touched = false;
    try {
      act_on(*reader, harvest);
    } catch (const Error& error) {
      fail(*reader, error.what(), harvest);
    }
  }
  if (replaying_.empty()) return;
  look_again_soon();
  if (gatherer_.has_queued()) return;
  Reader& reader = *replaying_.front();
  try {
    step_own_replay();
  } catch (const Error& error) {
    fail(reader, error.what(), harvest);
  }
}

void Session::find_engine(Harvest& harvest) {
  const bool lost = news_.engine_lost;
  if (lost) {
    stop_all();
    disconnect();
  }
  if (!news_.look_again.exchange(false) && !lost) return;
  if (link_) {
    for (const auto& reader : readers_) {
      if (reader && !reader->ended && reader->told_subscribed) tell_of_stall(*reader, harvest);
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
    if (reader && reader->own_replay) run_own_replay(*reader);
  }
}

void Session::act_on(Reader& reader, Harvest& harvest) {
  if (reader.ended) {
    remove(reader);
    return;
  }
  reader.tell_subscribed(harvest);
  bool restarting = std::exchange(reader.restart, false);
  if (restarting) stop(reader);
  check_reader(reader, *gatherer_.view());
  restarting = review(reader) || restarting;
  const auto missing = reader.gate->take_missing();
  if (missing) reader.tell(harvest, Event::Kind::gap, *missing);
  if (std::exchange(reader.changed, false)) reader.tell(harvest, Event::Kind::changed);
  if (restarting) {
    start(reader);
  } else if (reader.mode == Mode::joining) {
    gatherer_.follow(reader, harvest);
  }
  if (missing && reader.mode == Mode::ring) gatherer_.note_drained(reader);
  if (link_) tell_of_stall(reader, harvest);
  if (!link_ && reader.seeking()) reached_tail(reader, harvest);
}

bool Session::review(Reader& reader) {
  if (!reader.gate->needed()) return false;
  Gate& gate = *reader.gate;
  View& view = *gatherer_.view();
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
  stop(reader);
  if (was_seeking) {
    reader.begin();
  } else if (bounds.from.sequence > bounds.until.sequence) {
    bounds.from = bounds.until;  // It had passed only messages that it did not want.
  }
  return true;
}

void Session::tell_of_stall(Reader& reader, Harvest& harvest) {
  const journal::Progress& progress = gatherer_.view()->progress();
  const Status stall = progress.stall();
  if (std::exchange(reader.told_stall, stall) == stall) return;
  const bool stalled = stall != Status::ok;
  harvest.add_event({stalled ? Event::Kind::stalled : Event::Kind::resumed,
                     progress.tail.load().sequence,
                     {},
                     std::string(stalled ? describe(stall) : ""),
                     reader.tag});
}

void Session::tell_of_tear(Reader& reader, Harvest& harvest) {
  View& view = *gatherer_.view();
  if (link_ || reader.told_torn ||
      reader.bounds.from.sequence < view.progress().tail.load().sequence)
    return;
  const auto tear = view.tear();
  reader.told_torn = tear.has_value();
  if (tear) reader.tell(harvest, Event::Kind::gap, *tear);
}

bool Session::is_far_behind(const Reader& reader, Sequence next) const noexcept {
  const Sequence end =
      std::min(gatherer_.view()->progress().tail.load().sequence, reader.bounds.until.sequence);
  return end > next + Sequence{ring::capacity} * ring::Entry::pointers_max;
}

void Session::fall_behind(Reader& reader) {
  reader.gate->fell_behind = true;
  restart(reader);
}

void Session::refill(Reader& reader) {
  Reader::OwnReplay* const own = reader.own_replay.get();
  if (own == nullptr || !own->ring_full || !own->ring.has_room(ring::notify_every)) return;
  own->ring_full = false;
  run_own_replay(reader);
  look_again_soon();
}

void Session::stop(Reader& reader) {
  gatherer_.stop(reader);
  if (reader.own_replay) std::erase(replaying_, &reader);
  reader.own_replay.reset();
}

void Session::remove(Reader& reader) {
  stop(reader);
  reader.memory = {};
  if (link_) ask({Request::Kind::unsubscribe, 0, reader.index});
  free_indexes_.push_back(reader.index);
  readers_[reader.index].reset();
}

void Session::run_own_replay(Reader& reader) {
  if (!std::exchange(reader.own_replay->running, true)) replaying_.push_back(&reader);
}

void Session::step_own_replay() {
  using Outcome = replay::Publisher::Outcome;
  Reader& reader = *replaying_.front();
  replaying_.pop_front();
  Reader::OwnReplay& own = *reader.own_replay;
  const journal::Mark tail = gatherer_.view()->progress().tail.load();
  replay::KeySet::Turn keys = own.publisher.begin_turn(key_set_);
  const Outcome outcome = own.publisher.step(keys, tail, base::Disk::wait);
  if (outcome == Outcome::at_tail) {
    own.ring.commit_event(ring::Kind::caught_up, tail.place, tail.sequence);
    own.publisher.rest();
    own.running = false;
  } else if (outcome == Outcome::ring_full && reader.gated) {
    own.ring_full = true;  // A pace may keep it so for hours.
    own.running = false;
  } else if (outcome != Outcome::finished) {
    replaying_.push_back(&reader);
  }
  if (!reader.gated) gatherer_.enqueue(reader, own.ring.written());
}

void Session::reached_tail(Reader& reader, Harvest& harvest) {
  look_again_soon();  // With nothing to tell, the poll must still not count as an empty one.
  if (link_) {
    reader.gate->lag_counts_from =
        std::min(reader.gate->lag_counts_from, reader.bounds.from.sequence);
    if (!std::exchange(reader.told_caught_up, true)) reader.tell(harvest, Event::Kind::caught_up);
    return;
  }
  tell_of_tear(reader, harvest);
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

void Session::fail(Reader& reader, std::string reason, Harvest& harvest) {
  reader.tell(harvest, Event::Kind::failed, {}, std::move(reason));
  end(reader);
}

void Session::miss_segment(Reader& reader, journal::SegmentNumber number, Harvest& harvest) {
  // A replay reports what retention removed. The engine knows of no other loss while it has the
  // file mapped, and would only send the reader there again.
  if (!link_ || number < gatherer_.view()->progress().oldest_segment) return restart(reader);
  fail(reader,
       monitor_->directory().path_of(journal::Directory::segment_name(number)) +
           " was removed or damaged under the running engine",
       harvest);
}

base::ParkWord* Session::park_word() const noexcept {
  return link_ ? &link_->page.as<ring::PollerPage>()->park : nullptr;
}

void Session::clear_descriptor() noexcept {
  if (link_ && link_->descriptor) link_->descriptor->wait(0);
}

}  // namespace fanwire::client
