#include "latency/traffic.hpp"

#include <fmt/core.h>

#include <cmath>

namespace fanwire::cli::latency {
namespace {

std::string key_of(std::uint32_t subscriber) { return fmt::format("K{}", subscriber); }

std::uint32_t messages_in(std::uint64_t rate, std::chrono::duration<double> span) {
  return static_cast<std::uint32_t>(std::llround(static_cast<double>(rate) * span.count()));
}

}  // namespace

Timetable::Timetable(std::uint64_t rate, std::chrono::nanoseconds duration)
    : schedule_{0,
                static_cast<Ticks>(std::llround(1e9 * ticks_per_ns() / static_cast<double>(rate)))},
      warm_up_(messages_in(
          rate, std::min<std::chrono::nanoseconds>(duration / 10, std::chrono::milliseconds(100)))),
      messages_(warm_up_ + messages_in(rate, duration)) {}

StreamOptions room_for(double bytes) {
  constexpr std::size_t kept_bytes = std::size_t{1} << 30;
  const double prepared = std::min<double>(bytes, kept_bytes >> 1);
  // The engine keeps a spare segment ahead, and would otherwise make it during the run.
  return {.prepare_bytes = static_cast<std::size_t>(prepared) + StreamOptions().segment_bytes,
          .retain = {.bytes = kept_bytes}};
}

Sender::Sender(Stream& stream, const Load& load, const Timetable& timetable, std::uint32_t run)
    : stream_(stream), timetable_(timetable), payload_bytes_(load.payload_bytes), run_(run) {
  for (std::uint32_t subscriber = 0; subscriber < load.subscribers; ++subscriber) {
    keys_.push_back(stream.key(key_of(load.keyed ? subscriber : 0)));
  }
}

void Sender::greet() {
  const Stamp stamp{run_, Stamp::greeting, 0};
  check(stream_.publish(KeyId::keyless, Bytes(std::as_bytes(std::span(&stamp, 1)))));
}

Receivers::Receivers(const Load& load, const Timetable& timetable, std::uint32_t run, Wait wait)
    : load_(load),
      timetable_(timetable),
      run_(run),
      step_(load.keyed ? load.subscribers : 1),
      poller_(wait),
      seats_(load.subscribers) {}

void Receivers::subscribe(std::uint32_t subscriber, std::string_view stream,
                          SubscribeOptions where) {
  where.tag = subscriber;
  where.name = "latency";
  if (load_.keyed) where.keys = {key_of(subscriber)};
  poller_.subscribe(stream, where);
  const std::uint32_t first = load_.keyed ? subscriber : 0;
  seats_[subscriber].next = first;
  if (subscriptions_++ == 0) awaited_ = first;
  owed_ += (std::uint64_t{timetable_.messages()} + step_ - 1 - first) / step_;
}

void Receivers::note(const Event& event) {
  if (event.kind == Event::Kind::failed) throw Error(event.reason);
  if (event.kind == Event::Kind::gap) overtaken_ = true;
  if (event.kind == Event::Kind::engine_lost) trouble_ = event.reason;
  if (event.kind == Event::Kind::engine_back) trouble_.clear();
  if (event.kind == Event::Kind::caught_up && !std::exchange(seats_[event.tag].live, true)) ++live_;
}

void Receivers::refuse(const Message& message) {
  throw Error(fmt::format("subscriber {} got a message out of place or damaged, at sequence {}",
                          message.tag, message.sequence));
}

}  // namespace fanwire::cli::latency
