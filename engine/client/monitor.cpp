#include "client/monitor.hpp"

#include <sys/stat.h>

#include "base/placement.hpp"

namespace fanwire::client {

std::shared_ptr<Monitor> Monitor::of(const std::filesystem::path& root, std::string_view stream) {
  // By process too, as a forked child has its parent's monitors but not their threads.
  using Key = std::tuple<pid_t, dev_t, ino_t, std::uint64_t>;
  static std::mutex mutex;
  static std::map<Key, std::weak_ptr<Monitor>> monitors;

  auto directory = journal::Directory::open(root, stream);
  struct stat status {};
  fstat(directory.fd().get(), &status);
  const Key key{getpid(), status.st_dev, status.st_ino, directory.stream_id()};
  const std::scoped_lock lock(mutex);
  std::erase_if(monitors, [](const auto& entry) { return entry.second.expired(); });
  auto monitor = monitors[key].lock();
  if (!monitor) monitors[key] = monitor = std::make_shared<Monitor>(std::move(directory));
  return monitor;
}

Monitor::Monitor(journal::Directory directory) : directory_(std::move(directory)) {
  epoll_.add(wake_, base::Epoll::signals, wake_token);
  thread_ = base::Placement().start("fw-monitor", [this] { run(); });
}

Monitor::~Monitor() {
  stopping_ = true;
  base::signal_eventfd(wake_);
  thread_.join();
}

std::shared_ptr<View> Monitor::view_through(Connection& connection) {
  const std::scoped_lock lock(mutex_);
  auto view = engine_view_.lock();
  if (!view || view->engine_id() != connection.greeting().engine_id) {
    engine_view_ = view = std::make_shared<View>(directory_, connection);
    if (at_work_) base::signal_eventfd(wake_);
  }
  connection.shared_memory.clear();
  return view;
}

std::shared_ptr<View> Monitor::view_of_files() {
  const std::scoped_lock lock(files_mutex_);
  auto view = files_view_.lock();
  if (!view || !view->refresh()) files_view_ = view = std::make_shared<View>(directory_);
  return view;
}

void Monitor::prepare_for_live() noexcept {
  if (!at_work_.exchange(true)) base::signal_eventfd(wake_);
}

void Monitor::watch_connection(News& news, const Connection& connection) {
  watch({&news, &connection.channel().fd()});
}

void Monitor::await_engine(News& news) {
  watch({&news, nullptr});
  base::signal_eventfd(wake_);
}

void Monitor::watch(Watched watched) {
  forget(*watched.news);
  const std::scoped_lock lock(mutex_);
  if (watched.socket != nullptr)
    epoll_.add(*watched.socket, EPOLLRDHUP | EPOLLONESHOT, next_token_);
  tokens_[watched.news] = next_token_;
  watched_.emplace(next_token_++, watched);
}

void Monitor::forget(News& news) {
  const std::scoped_lock lock(mutex_);
  const auto token = tokens_.extract(&news);
  if (!token) return;
  const auto watched = watched_.extract(token.mapped());
  if (watched.mapped().socket != nullptr) epoll_.remove(*watched.mapped().socket);
}

void Monitor::run() {
  // A short look at history is over by then, and has not paid for what only live messages need.
  constexpr int first_wait_ms = 10;
  for (int timeout_ms = first_wait_ms;;) {
    const auto events = epoll_.wait(timeout_ms);
    if (stopping_) return;
    at_work_ = true;
    bool engine_may_have_come = events.empty();
    for (const epoll_event& event : events) {
      engine_may_have_come = engine_may_have_come || event.data.u64 == engine_token;
      const std::scoped_lock lock(mutex_);
      if (const auto watched = watched_.find(event.data.u64); watched != watched_.end()) {
        watched->second.news->engine_lost = true;
        watched->second.news->attention.raise();
      }
    }
    timeout_ms = prompt_waiting(engine_may_have_come);
    try {
      follow_engine();
    } catch (const Error&) {
      // Mapping ahead only spares faults. A subscriber that meets the same error reports it.
      notices_.reset();
    }
  }
}

int Monitor::prompt_waiting(bool all) {
  if (engine_watch_) engine_watch_->clear();
  bool any = false;
  {
    const std::scoped_lock lock(mutex_);
    for (auto& [token, watched] : watched_) {
      if (watched.socket != nullptr) continue;
      any = true;
      // Watching first and looking second, or an engine could slip in between.
      if (!engine_watch_ && engine_watch_.emplace(directory_).fd()) {
        epoll_.add(engine_watch_->fd(), EPOLLIN, engine_token);
      }
      if (std::exchange(watched.prompted, true) && !all) continue;
      watched.news->look_again = true;
      watched.news->attention.raise();
    }
  }
  if (any) return engine_watch_->period_ms();
  if (engine_watch_) epoll_.remove(engine_watch_->fd());
  engine_watch_.reset();
  return -1;
}

void Monitor::follow_engine() {
  std::shared_ptr<View> view;
  {
    const std::scoped_lock lock(mutex_);
    view = engine_view_.lock();
  }
  if (view && std::exchange(followed_engine_, view->engine_id()) != view->engine_id()) {
    mapped_ahead_.clear();
    followed_ = view;
    stall_.reset();
    notices_ = Connection::open(directory_);
    if (notices_ && notices_->call({stream::Request::Kind::watch_segments})) {
      notices_->shared_memory.clear();
      epoll_.add(notices_->channel().fd(), EPOLLIN, notice_token);
    }
  }
  using Outcome = base::Channel::Received::Outcome;
  for (Outcome outcome = Outcome::message; notices_ && outcome == Outcome::message;) {
    std::array<std::byte, 1> notice{};
    outcome = notices_->channel().receive(notice).outcome;
    if (outcome == Outcome::closed) {
      epoll_.remove(notices_->channel().fd());
      notices_.reset();
    }
  }
  if (notices_) {
    pass_on_stall();
    map_ahead();
  } else {
    mapped_ahead_.clear();
    followed_.reset();
  }
}

void Monitor::pass_on_stall() {
  const Status stall = followed_->progress().stall();
  if (std::exchange(stall_, stall) == stall) return;
  const std::scoped_lock lock(mutex_);
  for (auto& [token, watched] : watched_) {
    watched.news->look_again = true;
    watched.news->attention.raise();
  }
}

void Monitor::map_ahead() {
  const journal::Place tail = followed_->progress().tail.load().place;
  const journal::SegmentNumber current = journal::segment_of(tail);
  for (journal::SegmentNumber number = current; !stopping_; ++number) {
    if (mapped_ahead_.contains(number)) continue;
    auto segment = number == current ? followed_->segments().find(number)
                                     : journal::Segment::open(directory_, number);
    if (!segment) break;
    followed_->segments().share(segment);
    const std::uint32_t from = number == current ? journal::offset_of(tail) : 0;
    segment->mapping().populate(base::Access::read, from, segment->size() - from);
    mapped_ahead_[number] = std::move(segment);
  }
  // One that a subscriber has just left is unmapped here, and not on that subscriber's thread.
  mapped_ahead_.erase(mapped_ahead_.begin(), mapped_ahead_.lower_bound(std::max(current, 2U) - 2));
  followed_->segments().release_before(followed_->progress().oldest_segment);
}

}  // namespace fanwire::client
