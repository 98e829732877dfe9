#include "outlets.hpp"

#include <array>
#include <utility>

namespace fanwire::python {
namespace {

using Clock = std::chrono::steady_clock;

/// The longest that Ctrl-C goes unnoticed.
constexpr std::chrono::milliseconds slice{50};

/// Ends Engine::run after one slice.
class SliceTimer final : public Input {
 public:
  explicit SliceTimer(Engine& engine) : engine_(engine) {}

  std::size_t poll() override {
    if (Clock::now() >= end_) engine_.stop();
    return 0;
  }
  Wakeup wakeup() override { return {.within = end_ - Clock::now()}; }

 private:
  Engine& engine_;
  Clock::time_point end_ = Clock::now() + slice;
};

[[noreturn]] void refuse(Status status, std::size_t taken, std::size_t count) {
  std::string cause(describe(status));
  if (count > 1) cause += "; the " + std::to_string(taken) + " messages before it were published";
  throw Error(cause);
}

}  // namespace

std::unique_lock<std::mutex> SharedEngine::take_turn() {
  const std::scoped_lock queued(queue_);
  if (running_) engine_.stop();  // Only its slice.
  std::unique_lock lock(mutex_);
  if (closed_) throw Error("the engine is closed");
  return lock;
}

std::size_t SharedEngine::open(std::string_view name, const StreamOptions& options) {
  const auto turn = take_turn();
  streams_.push_back(&engine_.open(name, options));
  return streams_.size() - 1;
}

void SharedEngine::publish(std::size_t stream, const Outgoing& messages) {
  const auto turn = take_turn();
  Stream& target = *streams_.at(stream);
  const std::span<const TimeNs> times = messages.times;
  fanwire::Batch batch = times.empty() ? target.batch() : target.batch(times[0]);
  for (std::size_t taken = 0; taken < messages.count; ++taken) {
    if (taken != 0 && taken < times.size()) batch.set_time(times[taken]);
    const Status status = batch.publish(messages.keys[taken], messages.payloads[taken]);
    if (status != Status::ok) refuse(status, taken, messages.count);
  }
}

void SharedEngine::flush(std::size_t stream) {
  const auto turn = take_turn();
  check(streams_.at(stream)->flush());
}

Sequence SharedEngine::last_sequence(std::size_t stream) {
  const auto turn = take_turn();
  return streams_.at(stream)->last_sequence();
}

void SharedEngine::run(CheckSignals check_signals) {
  for (; !stopping_.exchange(false); check_signals()) {
    std::unique_lock queued(queue_);
    const std::scoped_lock lock(mutex_);
    if (closed_) return;
    running_ = true;
    queued.unlock();
    SliceTimer timer(engine_);
    engine_.run(std::array<Input*, 1>{&timer});
    running_ = false;
  }
}

void SharedEngine::stop() noexcept {
  stopping_ = true;
  engine_.stop();
}

void SharedEngine::close() {
  const std::scoped_lock queued(queue_);
  engine_.stop();
  const std::scoped_lock lock(mutex_);
  closed_ = true;
  engine_.close();
}

SharedPublisher::SharedPublisher(std::string_view stream, PublisherOptions options)
    : patience_(std::exchange(options.patience, std::min(options.patience, slice))),
      publisher_(std::in_place, stream, options) {}

/// Repeats `attempt(publisher)` until the engine has taken nothing for the whole patience.
template <class Attempt>
void SharedPublisher::persist(Attempt attempt, CheckSignals check_signals) {
  std::uint64_t journalled = 0;
  for (std::chrono::milliseconds waited{0};; check_signals()) {
    const std::scoped_lock lock(mutex_);
    if (!publisher_) throw Error("the publisher is closed");
    if (attempt(*publisher_, waited + slice >= patience_)) return;
    const std::uint64_t before = std::exchange(journalled, publisher_->journalled());
    waited = before == journalled ? waited + slice : slice;
  }
}

void SharedPublisher::publish(const Outgoing& messages, CheckSignals check_signals) {
  std::size_t taken = 0;
  const auto attempt = [&](Publisher& publisher, bool is_last) {
    for (Publisher::Batch batch = publisher.batch(); taken < messages.count; ++taken) {
      const Status status = batch.publish(messages.keys[taken], messages.payloads[taken]);
      if (status == Status::no_engine && !is_last) return false;
      if (status != Status::ok) refuse(status, taken, messages.count);
    }
    return true;
  };
  persist(attempt, check_signals);
}

void SharedPublisher::flush(CheckSignals check_signals) {
  const auto attempt = [](Publisher& publisher, bool is_last) {
    const Status status = publisher.flush();
    if (status == Status::no_engine && !is_last) return false;
    check(status);
    return true;
  };
  persist(attempt, check_signals);
}

void SharedPublisher::close() {
  const std::scoped_lock lock(mutex_);
  if (!publisher_) return;
  published_at_close_ = publisher_->published();
  journalled_at_close_ = publisher_->journalled();
  publisher_.reset();
}

std::uint64_t SharedPublisher::published() {
  const std::scoped_lock lock(mutex_);
  return publisher_ ? publisher_->published() : published_at_close_;
}

std::uint64_t SharedPublisher::journalled() {
  const std::scoped_lock lock(mutex_);
  return publisher_ ? publisher_->journalled() : journalled_at_close_;
}

}  // namespace fanwire::python
