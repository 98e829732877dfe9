#include "link/congestion.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace fanwire::link {
namespace {

using namespace std::chrono_literals;

constexpr double first_datagrams = 32;  // In the first round trip, and in a burst while starting.
constexpr double round_datagrams_min = 32;
/// A slow sender measures less well, rather than take seconds to learn that it may go faster.
constexpr Duration slow_round = 100ms;
constexpr double slow_round_datagrams_min = 8;
constexpr double window_datagrams_min = 8;
constexpr double datagrams_per_second_min = 16;
/// Hosts answer in bursts, so a path never counts as shorter than this.
constexpr Duration host_delay = 2ms;
/// A paced sender waits for so much credit, in order to send datagrams together.
constexpr Duration quantum = 200us;
constexpr Duration least_round_trip_period = 10s;

constexpr double starting_gain = 2.5;
constexpr unsigned rising_rounds_max = 4;  // Then the path has changed, and it starts anew.
/// Try for more, drain what that queued, and then hold.
constexpr std::array<double, 8> gains{1.25, 0.75, 1, 1, 1, 1, 1, 1};
constexpr unsigned holding_phase = 2;
/// Datagrams a second that each try adds besides, so that the slowest on a path gains most.
constexpr double fair_step = 32;
constexpr double queueing_gain = 0.9;
/// It makes up for this much loss, and yields to more.
constexpr double random_loss_max = 0.4;
constexpr double calm_loss_max = 0.05;
constexpr Duration standing_queue_min = 500us;

// On a shared path, rounds are equally long for fast and slow senders. Each backs off in proportion
// to its rate but steps up only by its square root, so their rates draw together.
constexpr Duration shared_round = 25ms;
constexpr double shared_round_datagrams_min = 6;
constexpr double slow_shared_round_datagrams_min = 2;
constexpr unsigned shared_rounds = 16;
constexpr Duration shared_queue_min = 150us;
constexpr double back_off_gain = 0.85;
constexpr double step_gain = 1.3;
constexpr double step_growth = 1.1;  // With each calm round.

double seconds(Duration time) { return std::chrono::duration<double>(time).count(); }

}  // namespace

Congestion::Congestion(std::size_t datagram_bytes, Duration round_trip, Instant now)
    : datagram_bytes_(static_cast<double>(datagram_bytes)),
      credit_(first_datagrams * datagram_bytes_),
      credited_at_(now),
      round_trip_(round_trip),
      least_{round_trip, round_trip},
      period_start_(now) {
  set_pace();
}

double Congestion::burst_bytes() const noexcept {
  return std::max(rate_ * seconds(host_delay), (starting_ ? first_datagrams : 4) * datagram_bytes_);
}

double Congestion::room_bytes(Instant now) const noexcept {
  if (!allows(now)) return 0;
  return std::min({credit_ + rate_ * seconds(now - credited_at_), burst_bytes(),
                   static_cast<double>(window_ - (sent_ - passed_))});
}

std::uint32_t Congestion::on_sent(std::size_t bytes, Instant now) noexcept {
  if (now > credited_at_) {
    const double earned = credit_ + rate_ * seconds(now - credited_at_);
    credit_ = std::min(earned, burst_bytes());
    if (!was_full_) round_.unused_bytes += earned - credit_;
    credited_at_ = now;
  }
  credit_ -= static_cast<double>(bytes);
  if (credit_ < 0) {
    resume_at_ = now + quantum + Duration(static_cast<std::int64_t>(-credit_ / rate_ * 1e9));
  }
  sent_ += static_cast<std::uint32_t>(bytes);
  was_full_ = sent_ - passed_ >= window_ / 4 * 3;  // A caller may stop just short of it.
  return sent_;
}

void Congestion::on_feedback(const Feedback& feedback, Instant now) noexcept {
  const std::uint32_t advance = feedback.sent_bytes - passed_;
  if (advance == 0 || advance > sent_ - passed_) return;
  passed_ = feedback.sent_bytes;
  measure_round_trip(feedback.round_trip, now);

  const Instant arrival = now - feedback.held;
  if (!round_.measuring) {
    if (static_cast<std::int32_t>(passed_ - round_.first_byte) <= 0) return;
    round_.measuring = true;
    round_.since = arrival;
    round_.base = feedback;
    return;
  }
  const double sent = passed_ - round_.base.sent_bytes;
  const Duration time = arrival - round_.since;
  round_.least = std::min(round_.least, feedback.round_trip);
  if (!round_is_over(sent, time)) return;
  const double received =
      std::min<double>(feedback.received_bytes - round_.base.received_bytes, sent);
  const double loss = 1 - received / sent;
  // Acknowledgements may come in a clump, but no more can have arrived than was paced out.
  const double delivered = std::min(received / seconds(time), rate_ * (1 - loss));
  finish_round(delivered, loss, round_.unused_bytes < sent / 4 || loss > random_loss_max);
  round_ = {.first_byte = sent_, .base = {}};
  set_pace();
}

bool Congestion::round_is_over(double sent, Duration time) const noexcept {
  const bool shared = shared_rounds_left_ != 0;
  const double datagrams_min =
      time < slow_round ? (shared ? shared_round_datagrams_min : round_datagrams_min)
                        : (shared ? slow_shared_round_datagrams_min : slow_round_datagrams_min);
  return sent >= datagrams_min * datagram_bytes_ &&
         time >= std::max(least_round_trip() / 2, shared ? shared_round : host_delay);
}

bool Congestion::is_crowded(double loss) const noexcept {
  if (round_.least <= least_round_trip() * 9 / 8 + shared_queue_min) return false;
  if (shared_rounds_left_ != 0 || (!starting_ && phase_ >= holding_phase)) {
    return loss > std::min(random_loss() * 1.5, random_loss_max);
  }
  // Its own try for more may be the cause. But a slow sender would take seconds to find that out.
  const double datagrams = std::ranges::max(delivered_) * seconds(shared_round) / datagram_bytes_;
  return loss > random_loss_max && datagrams < round_datagrams_min;
}

void Congestion::take_share(double bytes_per_second, bool crowded, double loss) noexcept {
  shared_rounds_left_ = crowded ? shared_rounds : shared_rounds_left_ - 1;
  const double kept = bytes_per_second * (crowded ? back_off_gain * (1 - loss / 2) : 1);
  delivered_.fill(kept + step_gain * std::sqrt(kept * datagram_bytes_) *
                             std::pow(step_growth, shared_rounds - shared_rounds_left_));
  losses_.fill(0);
  starting_ = false;
  phase_ = shared_rounds_left_ != 0 ? holding_phase : 0;
}

void Congestion::measure_round_trip(Duration sample, Instant now) noexcept {
  if (now - period_start_ > least_round_trip_period) {
    least_ = {sample, least_[0]};
    period_start_ = now;
  }
  least_[0] = std::min(least_[0], sample);
  // The handshake's figure includes any retries.
  const bool first = !std::exchange(measured_, true);
  round_trip_ = first ? sample : round_trip_ + (sample - round_trip_) / 8;
  if (first) set_pace();
}

void Congestion::finish_round(double delivered, double loss, bool limited) noexcept {
  const double best = std::ranges::max(delivered_);
  if (!limited) shared_rounds_left_ = 0;
  if (shared_rounds_left_ != 0) return take_share(best, is_crowded(loss), loss);
  // A round with too little to send says only that the path can do that much. If it went well it
  // renews the best, or the odd stall would in time leave no room for a burst.
  if (!limited && delivered <= best && (loss > calm_loss_max || queueing())) return;
  delivered_[rounds_ % rounds_kept] = limited ? delivered : std::max(delivered, best);
  losses_[rounds_++ % rounds_kept] = loss;
  if (!limited) return;
  if (is_crowded(loss)) return take_share(delivered * 1.1, true, loss);

  // Loss behind a standing queue is not random, even if it is other senders that keep it up.
  const bool overflowing =
      loss > calm_loss_max && round_.least > least_round_trip() * 9 / 8 + standing_queue_min;
  if (overflowing) {
    const double share = delivered * (1 - random_loss());
    for (double& kept : delivered_) kept = std::min(kept, share);
  }

  const bool grew = delivered > best * 1.1 && !overflowing;
  if (starting_) {
    flat_rounds_ = grew ? 0 : flat_rounds_ + 1;
    starting_ = flat_rounds_ < (overflowing || queueing() || loss > random_loss_max ? 1 : 3);
    phase_ = 1;
  } else if (phase_ == 0 && grew) {
    starting_ = ++rising_rounds_ >= rising_rounds_max && loss <= calm_loss_max && !queueing();
    flat_rounds_ = 0;
  } else {
    rising_rounds_ = 0;
    phase_ = (phase_ + 1) % gains.size();
  }
}

double Congestion::random_loss() const noexcept {
  const auto kept = std::span(losses_).first(std::min(rounds_, rounds_kept));
  return kept.empty() ? 0 : std::min(std::ranges::min(kept), random_loss_max);
}

void Congestion::set_pace() noexcept {
  const double path_time = seconds(least_round_trip() + host_delay);
  double capacity = std::ranges::max(delivered_) / (1 - random_loss());
  double gain =
      gains[phase_] == 1 && shared_rounds_left_ == 0 && queueing() ? queueing_gain : gains[phase_];
  if (starting_) {
    capacity = std::max(capacity * starting_gain, first_datagrams * datagram_bytes_ / path_time);
    gain = 1;
  }
  const double step = phase_ == 0 && !starting_ ? fair_step * datagram_bytes_ : 0;
  rate_ = std::max(capacity * gain + step, datagrams_per_second_min * datagram_bytes_);
  constexpr double window_bytes_max = 1 << 30;
  window_ = static_cast<std::uint32_t>(
      std::min((starting_ ? 1 : 2) * capacity * path_time + window_datagrams_min * datagram_bytes_,
               window_bytes_max));
}

Duration Congestion::least_round_trip() const noexcept { return std::ranges::min(least_); }

bool Congestion::queueing() const noexcept {
  return round_trip_ > least_round_trip() * 5 / 4 + 2 * host_delay;
}

}  // namespace fanwire::link
