// The two ends of a run, whatever lies between them.
#pragma once

#include <cstring>
#include <limits>
#include <utility>

#include "fanwire/engine.hpp"
#include "latency/rig.hpp"
#include "process.hpp"
#include "ticks.hpp"

namespace fanwire::cli::latency {

[[nodiscard]] inline Ticks ticks_in(std::chrono::nanoseconds span) {
  return to_ticks(static_cast<double>(span.count()));
}

inline void throw_if_stopped() {
  if (stop_requested()) throw Interrupted();
}

/// Messages are timed from when they were due, not from when they were sent, so a stall counts
/// against every message that it held up. The first few only warm the path.
class Timetable {
 public:
  Timetable(std::uint64_t rate, std::chrono::nanoseconds duration);

  /// Puts the first message just ahead.
  void start() { schedule_.start = ticks() + ticks_in(std::chrono::milliseconds(2)); }

  [[nodiscard]] std::uint32_t messages() const noexcept { return messages_; }
  [[nodiscard]] Ticks due(std::uint32_t index) const noexcept { return schedule_.due(index); }

  /// For a message that has just arrived.
  void time(std::uint32_t index, Histogram& into) const noexcept {
    const Ticks now = ticks_after_loads();
    if (index < warm_up_) return;
    const auto span = static_cast<double>(now - std::min(now, due(index)));
    into.add(static_cast<std::uint64_t>(span * ns_per_tick_));
  }

 private:
  Schedule schedule_;
  std::uint32_t warm_up_;
  std::uint32_t messages_;
  double ns_per_tick_ = 1 / ticks_per_ns();
};

/// Starts each payload. The rest is the low byte of `index`, repeated.
struct Stamp {
  static constexpr std::uint32_t greeting = std::numeric_limits<std::uint32_t>::max();

  std::uint32_t run;    ///< An earlier run's messages may still be on their way.
  std::uint32_t index;  ///< Or `greeting`.
  std::uint32_t timer;  ///< The one subscriber that reads the clock for it.
};
static_assert(sizeof(Stamp) < payload_bytes_min);

/// Journal space that is ready before the run, as an engine's is before the open.
[[nodiscard]] StreamOptions room_for(double bytes);

class Sender {
 public:
  Sender(Stream& stream, const Load& load, const Timetable& timetable, std::uint32_t run);

  /// Sends an untimed message to every subscriber.
  void greet();

  /// Publishes what is due: one message, or a burst if it is behind.
  void poll() {
    const Ticks now = ticks();
    if (done() || now < timetable_.due(sent_)) return;
    Batch batch = stream_.batch();
    const std::uint32_t end = std::min(timetable_.messages(), sent_ + burst_max);
    do {
      const Stamp stamp{run_, sent_++, timer_};
      check(batch.claim(keys_[timer_], payload_bytes_, [&](std::span<std::byte> space) {
        std::memcpy(space.data(), &stamp, sizeof stamp);
        std::memset(&space[sizeof stamp], static_cast<int>(stamp.index & 0xff),
                    space.size() - sizeof stamp);
      }));
      if (++timer_ == keys_.size()) timer_ = 0;
    } while (sent_ != end && timetable_.due(sent_) <= now);
  }

  [[nodiscard]] bool done() const noexcept { return sent_ == timetable_.messages(); }

 private:
  static constexpr std::uint32_t burst_max = 32;

  Stream& stream_;
  const Timetable& timetable_;
  std::size_t payload_bytes_;
  std::uint32_t run_;
  std::vector<KeyId> keys_;  // By timer.
  std::uint32_t sent_ = 0;
  std::uint32_t timer_ = 0;
};

/// The subscribers of one thread. They throw Error at a message that is out of place or damaged.
class Receivers {
 public:
  Receivers(const Load& load, const Timetable& timetable, std::uint32_t run, Wait wait);

  /// `where` says where the stream is.
  void subscribe(std::uint32_t subscriber, std::string_view stream, SubscribeOptions where);

  std::size_t poll() {
    return poller_.poll([this](const Message& message) { take(message); },
                        [this](const Event& event) { note(event); });
  }
  void wait() { poller_.wait(idle_period); }

  [[nodiscard]] bool all_live() const noexcept { return live_ == subscriptions_; }
  [[nodiscard]] bool all_greeted() const noexcept { return greeted_ == subscriptions_; }
  [[nodiscard]] bool has_all() const noexcept { return owed_ == 0; }
  [[nodiscard]] bool overwhelmed() const noexcept {
    return overtaken_ ||
           ticks() > timetable_.due(std::min(awaited_, timetable_.messages())) + overdue_;
  }
  /// Why the stream was last out of reach.
  [[nodiscard]] const std::string& trouble() const noexcept { return trouble_; }
  [[nodiscard]] const Histogram& histogram() const noexcept { return histogram_; }

 private:
  struct Seat {
    std::uint32_t next = 0;
    bool live = false;
    bool greeted = false;
  };

  void take(const Message& message) {
    Stamp stamp{};
    if (message.payload.size() < sizeof stamp) refuse(message);
    std::memcpy(&stamp, message.payload.data(), sizeof stamp);
    Seat& seat = seats_[message.tag];
    if (stamp.run != run_ || overtaken_) return;
    if (stamp.index == Stamp::greeting) {
      greeted_ += std::exchange(seat.greeted, true) ? 0 : 1;
      return;
    }
    if (stamp.index != seat.next || message.payload.size() != load_.payload_bytes ||
        message.payload.back() != static_cast<std::byte>(stamp.index)) {
      refuse(message);
    }
    if (stamp.timer == message.tag) timetable_.time(stamp.index, histogram_);
    awaited_ = seat.next += step_;
    --owed_;
  }
  void note(const Event& event);
  [[noreturn]] static void refuse(const Message& message);

  Load load_;
  Ticks overdue_ = ticks_in(load_.overdue);
  const Timetable& timetable_;
  std::uint32_t run_;
  std::uint32_t step_;  // From one of a subscriber's messages to its next.
  Poller poller_;
  std::vector<Seat> seats_;  // By subscriber, of every thread.
  Histogram histogram_;
  std::uint64_t owed_ = 0;
  std::uint32_t awaited_ = 0;  // By the subscriber that was served last.
  std::uint32_t subscriptions_ = 0;
  std::uint32_t live_ = 0;
  std::uint32_t greeted_ = 0;
  bool overtaken_ = false;  // By retention.
  std::string trouble_;
};

}  // namespace fanwire::cli::latency
