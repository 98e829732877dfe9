#include "feed/line.hpp"

#include <fmt/core.h>

namespace fanwire::feed {
namespace {

double seconds_in(std::chrono::nanoseconds time) {
  return std::chrono::duration<double>(std::chrono::round<std::chrono::milliseconds>(time)).count();
}

}  // namespace

Line::Line(Stream& stream, Tally& tally, const FeedOptions& options, std::size_t index, Instant now)
    : options_(options),
      index_(index),
      log_(tally.log),
      packets_(counter(stream, "packets")),
      wins_(counter(stream, "wins")),
      losses_(counter(stream, "losses")),
      silences_(counter(stream, "silences")),
      silent_(counter(stream, "silent")),
      packets_heard_(packets_.value()),
      heard_at_(now) {}

Counter& Line::counter(Stream& stream, std::string_view name) {
  if (index_ >= options_.lines.size()) return unlisted_.at(unlisted_count_++);
  return stream.counter(fmt::format("line_{}_{}", static_cast<char>('a' + index_), name));
}

void Line::follow(const Packet& packet, std::uint64_t reached, Instant now) noexcept {
  if (next() == 0) skipped_.reset(packet.first);
  if (skipped_.is_full()) count_first_loss(~std::uint64_t{0});
  skipped_.take(packet.first, packet.end(), now);
  while (loss_due(reached) <= now) count_first_loss(reached);
}

void Line::leave_session(std::uint64_t reached) noexcept {
  while (!skipped_.empty()) count_first_loss(reached);
  skipped_.reset(0);
}

void Line::watch(std::uint64_t reached, Instant now) {
  while (loss_due(reached) <= now) count_first_loss(reached);
  if (packets_.value() != packets_heard_) {
    packets_heard_ = packets_.value();
    heard_at_ = now;
  } else if (silence_due() <= now) {
    silent_.set(1);
    silences_.add();
    log_.write([&] {
      return fmt::format("{} has been silent for {:g} s", title(),
                         seconds_in(options_.silence_wait));
    });
  }
}

Instant Line::due(std::uint64_t reached) const noexcept {
  return std::min(loss_due(reached), silence_due());
}

/// Until the stream has passed it, a hole may be the work of a wild number.
Instant Line::loss_due(std::uint64_t reached) const noexcept {
  if (skipped_.empty() || skipped_.all().front().end > reached) return Instant::max();
  return skipped_.all().front().seen + options_.reorder_wait;
}

Instant Line::silence_due() const noexcept {
  const bool is_watched = index_ < options_.lines.size() && options_.silence_wait != Instant();
  return is_watched && silent_.value() == 0 ? heard_at_ + options_.silence_wait : Instant::max();
}

void Line::count_first_loss(std::uint64_t reached) noexcept {
  const Hole hole = skipped_.all().front();
  losses_.add(std::clamp(reached, hole.first, hole.end) - hole.first);
  skipped_.pass(hole.end);
}

void Line::come_back() {
  silent_.set(0);
  const Instant silence = options_.clock() - heard_at_;
  log_.write([&] { return fmt::format("{} is back after {:g} s", title(), seconds_in(silence)); });
}

std::string Line::title() const {
  const std::string& label = options_.lines[index_];
  return fmt::format("line {}{}", static_cast<char>('A' + index_),
                     label.empty() ? "" : " (" + label + ")");
}

}  // namespace fanwire::feed
