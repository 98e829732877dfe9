#include "selection.hpp"

#include <fmt/core.h>

#include "feed/calendar.hpp"
#include "feed/describe.hpp"
#include "key_list.hpp"
#include "stream_access.hpp"

namespace fanwire::cli {
namespace {

/// Turns each kind of Bound into a Position.
struct Resolver {
  StreamAccess stream;
  std::optional<absl::TimeZone> zone;
  absl::Time now;
  std::optional<absl::Time> last_time = {};  // Read once, so that both ends fall on one day.

  Position operator()(const Position& position) const { return position; }

  Position operator()(const Age& age) const { return at(now - age.span); }

  Position operator()(const ClockTime& time) {
    const absl::TimeZone in = time.offset ? *time.offset : default_zone();
    return at(instant_of(time, time.day ? *time.day : last_day(in), in));
  }

  Position operator()(const feed::FeedNumber& place) const {
    try {
      return feed::position_of(place, stream.name, stream.notes());
    } catch (const feed::AmbiguousSession& error) {
      throw UsageError(fmt::format("--from: {}", error.what()));
    }
  }

  /// Beyond the years 1677 to 2262, where no message can be, this saturates.
  static Position at(absl::Time time) { return Position::time(absl::ToUnixNanos(time)); }

  absl::TimeZone default_zone() {
    if (!zone) {
      const std::string exchange = feed::feed_info(stream.notes()).time_zone;
      zone = parse_zone(exchange.empty() ? "local" : exchange);
    }
    return *zone;
  }

  absl::CivilDay last_day(absl::TimeZone in) {
    if (!last_time) {
      const Range range = stream.range();
      last_time = range.last_seq == 0 ? now : absl::FromUnixNanos(range.last_time);
    }
    return absl::ToCivilDay(*last_time, in);
  }
};

}  // namespace

void Selection::declare(Options& options, std::string_view from_default,
                        std::string_view until_default) {
  options.value("--key KEY", keys_, parse_key, "Only this key, and keyless messages (repeatable)");
  options.value("--prefix PREFIX", prefixes_, parse_key,
                "Only keys that start so, and keyless messages (repeatable)");
  options.text("--keys-from FILE", key_files_,
               "Like --key for each line of the file; - is standard input (repeatable)");
  options.value("--from POSITION", from_, parse_from,
                fmt::format("A sequence, a time (2019-01-30T14:30:00Z, 09:30), an age (5m), now, "
                            "earliest, snapshot or feed:SESSION:N (default: {})",
                            from_default));
  options.value("--until POSITION", until_, parse_until,
                fmt::format("The last sequence, the first time or age to leave out, or end: the "
                            "last message so far (default: {})",
                            until_default));
  options.value("--tz ZONE", zone_, parse_zone,
                "The zone of times with no offset (default: the feed's exchange's, else local)");
}

void Selection::resolve_keys(SubscribeOptions& subscription) const {
  subscription.keys = keys_;
  subscription.prefixes = prefixes_;
  for (const std::filesystem::path& path : key_files_) {
    for (std::string& key : read_key_list(path)) subscription.keys.push_back(std::move(key));
  }
}

void Selection::resolve_range(std::string_view stream, SubscribeOptions& subscription) const {
  const auto is_clock_time = [](const std::optional<Bound>& bound) {
    return bound && std::holds_alternative<ClockTime>(*bound);
  };
  if (zone_ && !is_clock_time(from_) && !is_clock_time(until_)) {
    throw UsageError(
        "--tz has no effect without a time in --from or --until; times are printed in UTC");
  }
  Resolver resolver{StreamAccess::of(stream, subscription), zone_, now_};
  if (until_) subscription.until = std::visit(resolver, *until_);
  if (from_ || until_) {
    subscription.from = from_ ? std::visit(resolver, *from_) : Position::earliest();
  }
}

std::string to_text(const Position& position) {
  if (position.kind == Position::Kind::time) return feed::format_time(position.at);
  return std::to_string(position.value);
}

void refuse_backwards(const Position& from, const std::optional<Position>& until) {
  if (until && until->kind == from.kind && (until->value < from.value || until->at < from.at)) {
    throw BackwardsRange(
        fmt::format("the range runs backwards: from {} until {}", to_text(from), to_text(*until)));
  }
}

}  // namespace fanwire::cli
