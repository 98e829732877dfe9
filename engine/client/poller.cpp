#include <poll.h>
#include <sys/timerfd.h>

#include "base/error.hpp"
#include "client/remote_session.hpp"
#include "client/session.hpp"
#include "fanwire/subscriber.hpp"

namespace fanwire {
namespace client {

class PollerCore {
 public:
  explicit PollerCore(Wait wait) : context_(wait) {}

  std::shared_ptr<Subscribed> subscribe(std::string_view stream, const SubscribeOptions& options);
  Session& add_session(const std::filesystem::path& root, std::string_view stream) {
    parked_.reserve(sessions_.size() + 2);
    return *sessions_.emplace_back(std::make_unique<Session>(context_, root, stream));
  }

  std::span<const detail::Delivery> gather() {
    if (harvest_.empty()) [[likely]] {
      look();
      if (harvest_.empty() && context_.wait == Wait::descriptor) arm_descriptor();
    }
    return harvest_.deliveries();
  }
  void release() noexcept {
    for (const auto& session : sessions_) session->release();
    for (const auto& remote : remotes_) remote->release();
    harvest_.clear();
  }
  void keep_after(detail::DeliveryPlace place) noexcept {
    harvest_.keep_after(place);
    if (harvest_.empty()) release();
    context_.attention.raise();  // The program's loop must come back for the rest.
  }

  [[nodiscard]] bool ready() {
    if (harvest_.empty()) look();
    return !harvest_.empty();
  }
  bool wait(base::Deadline deadline);
  void stop() noexcept {
    stopped_ = true;
    context_.attention.raise();
  }
  [[nodiscard]] bool done() const noexcept {
    // Relaxed: it orders nothing, and `stop` also wakes the poller.
    return stopped_.load(std::memory_order_relaxed) ||
           (context_.open_subscriptions == 0 && harvest_.empty());
  }
  [[nodiscard]] int descriptor() const;

 private:
  RemoteSession& session_through(const std::shared_ptr<Remote>& remote);
  void look();
  void look_remotely();
  void attend();
  void park(base::ParkWord::How how);
  void unpark() noexcept;
  void arm_descriptor();
  void set_timer();
  void sleep(base::Deadline deadline);

  Harvest harvest_;
  PollerContext context_;
  std::vector<std::unique_ptr<Session>> sessions_;
  std::vector<std::unique_ptr<RemoteSession>> remotes_;
  std::vector<base::ParkWord*> parked_;
  base::Fd timer_;  // Behind the descriptor, once a gate has needed one.
  std::atomic<bool> stopped_{false};
};

RemoteSession& PollerCore::session_through(const std::shared_ptr<Remote>& remote) {
  for (const auto& session : remotes_) {
    if (session->serves(*remote)) return *session;
  }
  // No system call waits for both a futex and a socket.
  if (context_.wait == Wait::futex && !context_.epoll) {
    context_.sleep_on_descriptors();
    for (const auto& session : sessions_) session->reattach();
  }
  return *remotes_.emplace_back(std::make_unique<RemoteSession>(context_, remote));
}

std::shared_ptr<Subscribed> PollerCore::subscribe(std::string_view stream,
                                                  const SubscribeOptions& options) {
  if (options.remote) return session_through(options.remote).subscribe(stream, options);
  for (const auto& session : sessions_) {
    if (session->serves(options.dir, stream)) return session->subscribe(options);
  }
  constexpr std::size_t streams_max = base::ParkWord::words_max - 1;
  if (context_.wait == Wait::futex && !context_.epoll && sessions_.size() == streams_max) {
    base::fail("a poller with Wait::futex serves at most {} streams; use Wait::descriptor",
               streams_max);
  }
  auto session = std::make_unique<Session>(context_, options.dir, stream);
  auto reader = session->subscribe(options);
  sessions_.push_back(std::move(session));
  parked_.reserve(sessions_.size() + 1);
  return reader;
}

inline void PollerCore::look() {
  if (context_.attention.raised()) [[unlikely]] {
    attend();
  }
  if (!remotes_.empty()) [[unlikely]] {
    look_remotely();
  }
  for (const auto& session : sessions_) session->gather(harvest_);
  if (harvest_.empty()) {
    // An entry can be used up with nothing to deliver, but never without a call for attention.
    if (context_.attention.raised()) [[unlikely]] {
      release();
    }
  } else if (sessions_.size() > 1 && harvest_.half_full()) {
    std::rotate(sessions_.begin(), sessions_.begin() + 1, sessions_.end());
  }
}

// Each takes a share of the harvest that leaves most of it to the local sessions.
void PollerCore::look_remotely() {
  constexpr std::size_t runs_max = 128;
  const std::size_t share = std::max<std::size_t>(runs_max / remotes_.size(), 1);
  for (const auto& remote : remotes_) remote->gather(harvest_, share);
}

void PollerCore::attend() {
  unpark();
  release();
  context_.attention.take();
  for (const auto& session : sessions_) session->attend(harvest_);
  for (const auto& remote : remotes_) remote->attend(harvest_);
  const auto is_empty = [](const auto& session) { return session->empty(); };
  std::erase_if(sessions_, is_empty);
  std::erase_if(remotes_, is_empty);
}

void PollerCore::park(base::ParkWord::How how) {
  parked_.assign({&context_.attention.park});
  for (const auto& session : sessions_) {
    if (base::ParkWord* word = session->park_word()) parked_.push_back(word);
  }
  for (base::ParkWord* word : parked_) word->park(how);
  base::full_fence();
  context_.due = Gate::Moment::max();
  look();
}

void PollerCore::unpark() noexcept {
  for (base::ParkWord* word : parked_) word->unpark();
  parked_.clear();
}

void PollerCore::arm_descriptor() {
  for (const auto& session : sessions_) session->clear_descriptor();
  context_.epoll->wait(0);
  park(base::ParkWord::on_descriptor);
  if (harvest_.empty()) {
    for (const auto& remote : remotes_) remote->prepare_to_sleep();
  }
  if (!harvest_.empty()) {
    unpark();
  } else if (parked_.empty() || context_.attention.raised()) {
    base::signal_eventfd(context_.attention.event());  // There is more to do: come straight back.
  } else if (timer_ || context_.due != Gate::Moment::max()) {
    set_timer();
  }
}

void PollerCore::set_timer() {
  if (!timer_) {
    timer_ = base::Fd::or_throw(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC), "a timer");
    context_.epoll->add(timer_, base::Epoll::signals);
  }
  const itimerspec once{{}, base::to_timespec(context_.due.time_since_epoch())};
  timerfd_settime(timer_.get(), TFD_TIMER_ABSTIME, &once, nullptr);
}

void PollerCore::sleep(base::Deadline deadline) {
  if (context_.epoll) {
    arm_descriptor();
    if (!harvest_.empty() || stopped_) return;
    const timespec left = base::to_timespec(
        std::max(deadline.value_or(base::SteadyClock::now()) - base::SteadyClock::now(), {}));
    pollfd wanted{context_.epoll->fd().get(), POLLIN, 0};
    ppoll(&wanted, 1, deadline ? &left : nullptr, nullptr);
    if (context_.wait == Wait::futex) unpark();
    return;
  }
  park(base::ParkWord::on_futex);
  // The look may have attended to something, and then it has unparked.
  if (harvest_.empty() && !parked_.empty() && !context_.attention.raised() && !stopped_) {
    if (context_.due < deadline.value_or(Gate::Moment::max())) deadline = context_.due;
    base::ParkWord::sleep(parked_, deadline);
  }
  unpark();
}

bool PollerCore::wait(base::Deadline deadline) {
  const auto is_over = [&] { return ready() || done(); };
  for (bool spin = true; !is_over(); spin = context_.wait == Wait::spin) {
    const auto left = deadline ? *deadline - base::SteadyClock::now() : std::chrono::hours(1);
    if (left.count() <= 0) return false;
    if (spin) {
      base::spin_until(is_over, std::min<std::chrono::nanoseconds>(left, base::spin_before_sleep));
    } else {
      sleep(deadline);
    }
  }
  return !done();
}

int PollerCore::descriptor() const {
  if (context_.wait != Wait::descriptor)
    base::fail("only a poller made with Wait::descriptor has a descriptor");
  return context_.epoll->fd().get();
}

}  // namespace client

Poller::Poller(Wait wait) : core_(std::make_unique<client::PollerCore>(wait)) {}
Poller::Poller(Poller&& other) noexcept = default;
Poller& Poller::operator=(Poller&& other) noexcept = default;
Poller::~Poller() = default;

Subscription Poller::subscribe(std::string_view stream, const SubscribeOptions& options) {
  return Subscription(core_->subscribe(stream, options));
}

bool Poller::wait(std::optional<std::chrono::nanoseconds> timeout) {
  constexpr std::chrono::nanoseconds for_ever = std::chrono::hours(24 * 365 * 100);
  if (!timeout || *timeout >= for_ever) return core_->wait({});
  return core_->wait(base::SteadyClock::now() + *timeout);
}

bool Poller::ready() { return core_->ready(); }
void Poller::stop() noexcept { core_->stop(); }
bool Poller::done() const noexcept { return core_->done(); }
int Poller::descriptor() const { return core_->descriptor(); }
std::span<const detail::Delivery> Poller::gather() { return core_->gather(); }
void Poller::release() noexcept { core_->release(); }
void Poller::keep_after(detail::DeliveryPlace place) noexcept { core_->keep_after(place); }

detail::AidedPoller::AidedPoller(Wait wait, const std::filesystem::path& dir,
                                 std::string_view stream, Aide aide)
    : Poller(wait), session_(core_->add_session(dir, stream)) {
  session_.take_aide(std::move(aide));
}

}  // namespace fanwire
