#include "engine/history/audit.hpp"

#include <fmt/core.h>

#include "engine/fixture.hpp"

namespace fanwire::testing {
namespace {

using Kind = Position::Kind;

std::string text_of(const Position& position) {
  static constexpr std::array kinds{"now", "earliest", "sequence", "time", "snapshot", "source"};
  return fmt::format("{} {} {}", kinds.at(static_cast<std::size_t>(position.kind)),
                     position.source_name,
                     position.value + static_cast<std::uint64_t>(position.at));
}

std::string text_of(const Step& step) {
  if (step.is_message()) return fmt::format("message {}", step.sequence);
  return fmt::format("feed gap {}+{} before {}", step.number, step.size, step.sequence);
}

bool matches(const SubscribeOptions& options, const std::string& key) {
  const auto begins = [&](const std::string& prefix) { return key.starts_with(prefix); };
  return key.empty() || (options.keys.empty() && options.prefixes.empty()) ||
         std::find(options.keys.begin(), options.keys.end(), key) != options.keys.end() ||
         std::any_of(options.prefixes.begin(), options.prefixes.end(), begins);
}

}  // namespace

Audit::Audit(const Script& script, const SubscribeOptions& options, Held held)
    : script_(script), options_(options), held_(held) {
  for (const std::string& key : script.keys) wanted_.push_back(matches(options, key) ? 1 : 0);
  end = resolve(*options.until) + (options.until->kind == Kind::sequence ? 1 : 0);

  start = resolve(options.from);
  auto step = options.from.kind == Kind::source ? start_at_source() : script.steps_from(start);
  if (options.from.kind == Kind::snapshot) owe_snapshot();
  // A feed gap just before a time may have lost messages from before that time.
  const Sequence gaps_end = options.until->kind == Kind::time ? end + 1 : end;
  for (const auto stop = script.steps_from(gaps_end); step < stop; ++step) {
    if (step->is_message() ? wants(*step) && step->sequence < end : step->kind == Step::Kind::gap) {
      owed_.push_back(&*step);
    }
  }
}

Sequence Audit::resolve(const Position& position) const {
  if (position.kind == Kind::sequence) return position.value;
  if (position.kind == Kind::earliest) return held_.first;
  if (position.kind != Kind::time) return held_.last + 1;
  for (const Step& step : script_.steps) {
    if (step.is_message() && step.time >= position.at) return step.sequence;
  }
  return script_.last() + 1;
}

/// The start is where the journal first shows the source's count at the number, or past it.
Audit::Steps Audit::start_at_source() {
  const std::uint64_t number = options_.from.value;
  const auto is_its = [&](const Step& step) {
    return Script::sources.at(step.source) == options_.from.source_name;
  };
  const auto oldest = script_.steps_from(held_.first);
  auto step = std::find_if(oldest, script_.steps.end(), [&](const Step& candidate) {
    return is_its(candidate) && candidate.number_after() >= number;
  });
  std::uint64_t count = 0;
  if (step == script_.steps.end()) {
    count = std::find_if(script_.steps.rbegin(), script_.steps.rend(), is_its)->number_after();
    step = oldest;
    start = held_.first;
  } else if (step == oldest && step->is_message() && step->number >= number) {
    count = step->number;
    start = held_.first;
  } else {
    count = step->number_after();
    start = step->sequence + (step->is_message() ? 1 : 0);
    ++step;
  }
  opening_gap_ = {
      .kind = Step::Kind::gap, .sequence = start, .number = number, .size = count - number};
  if (count > number) owed_.push_back(&opening_gap_);
  return step;
}

/// Feed gaps after its first keyed message are owed too, as each may have lost a later value.
void Audit::owe_snapshot() {
  const auto stop = script_.steps_from(start);
  std::vector<const Step*> latest(script_.keys.size());
  for (auto step = script_.steps.begin(); step != stop; ++step) {
    if (step->is_message() && wants(*step)) latest[step->key] = &*step;
  }
  Sequence first = start;
  for (auto step = script_.steps.begin(); step != stop; ++step) {
    if (step->kind == Step::Kind::gap) owed_.push_back(&*step);
    if (!step->is_message() || latest[step->key] != &*step) continue;
    owed_.push_back(&*step);
    if (step->key != Script::keyless) first = std::min(first, step->sequence);
  }
  gaps_optional_until_ = std::max(gaps_optional_until_, std::min(first, start - 1));
}

void Audit::fail(const std::string& what) const {
  throw std::runtime_error(
      fmt::format("{}\n  for {} keys and {} prefixes, from {} ({}) until {} ({}), of {} to {}\n  "
                  "after {} and the events{}",
                  what, options_.keys.size(), options_.prefixes.size(), text_of(options_.from),
                  start, text_of(*options_.until), end, held_.first, held_.last, passed_, events_));
}

bool Audit::is_optional(const Step& step) const {
  if (&step == &opening_gap_) return !losses.empty() || opening_gap_covered_;
  return !step.is_message() && step.sequence <= gaps_optional_until_;
}

void Audit::pass_until(Sequence sequence) {
  for (; paid_ < owed_.size() && owed_[paid_]->sequence < sequence; ++paid_) {
    const Step& step = *owed_[paid_];
    if (!is_optional(step)) {
      fail(fmt::format("it came to {} without {}", sequence, text_of(step)));
    }
  }
}

bool Audit::is_early(Sequence sequence) const {
  return start_may_be_damaged && sequence > passed_ && sequence <= start;
}

void Audit::operator()(const Message& message) {
  const Sequence sequence = message.sequence;
  pass_until(sequence);
  while (paid_ < owed_.size() && owed_[paid_]->sequence == sequence && is_optional(*owed_[paid_])) {
    ++paid_;
  }
  const Step* step = paid_ < owed_.size() ? owed_[paid_] : nullptr;
  if (step != nullptr && step->is_message() && step->sequence == sequence) {
    ++paid_;
  } else if (is_early(sequence) && sequence < start && options_.from.kind != Kind::time &&
             wants(script_.message(sequence))) {
    step = &script_.message(sequence);
  } else {
    fail(fmt::format("message {} came in place of {}", sequence,
                     step != nullptr ? text_of(*step) : "the end"));
  }
  if (subscribed_at == 0 || ended_at != 0) fail("a message came out of its turn");
  if (message.time != step->time || message.key() != script_.keys[step->key] ||
      message.text() != step->payload()) {
    fail(fmt::format("message {} is not what was published", sequence));
  }
  passed_ = sequence;
}

void Audit::operator()(const Event& event) {
  events_ += "; " + line_of(event);
  if (event.kind == Event::Kind::failed) fail("it failed: " + event.reason);
  if (ended_at != 0 || (event.kind == Event::Kind::subscribed) != (subscribed_at == 0)) {
    fail("`subscribed` is not first, or `end` is not last");
  }
  if (event.kind == Event::Kind::subscribed) on_subscribed(event.sequence);
  if (event.kind == Event::Kind::gap) {
    event.gap.cause == Gap::Cause::feed ? on_feed_gap(event) : on_loss(event.gap);
  }
  if (event.kind == Event::Kind::end) {
    pass_until(UINT64_MAX);
    ended_at = event.sequence;
  }
}

void Audit::on_subscribed(Sequence sequence) {
  subscribed_at = sequence;
  if (!start_may_be_damaged || options_.from.kind != Kind::source) return;
  // With the source's message before lost, it may start where the source's next turn does.
  for (; paid_ < owed_.size() && owed_[paid_] != &opening_gap_; ++paid_) {
    const Step& step = *owed_[paid_];
    if (Script::sources.at(step.source) == options_.from.source_name ||
        step.sequence + (step.is_message() ? 1 : 0) > sequence) {
      return;
    }
  }
}

void Audit::on_feed_gap(const Event& event) {
  pass_until(event.sequence);
  const Step got{.kind = Step::Kind::gap,
                 .sequence = event.sequence,
                 .number = event.gap.first,
                 .size = event.gap.count};
  opening_gap_covered_ |= is_early(got.sequence) && got.number <= opening_gap_.number &&
                          got.number_after() == opening_gap_.number_after();
  if (is_early(got.sequence) && (paid_ == owed_.size() || text_of(*owed_[paid_]) != text_of(got)))
    return;
  while (paid_ < owed_.size()) {
    const Step& step = *owed_[paid_++];
    if (text_of(step) == text_of(got)) return;
    if (!is_optional(step)) {
      fail(text_of(got) + " came in place of " + text_of(step));
    }
  }
  fail(text_of(got) + " is not owed");
}

void Audit::on_loss(const Gap& gap) {
  if (gap.first <= passed_) fail(fmt::format("after {} came: {}", passed_, describe(gap)));
  pass_until(gap.first);
  passed_ = gap.first + gap.count - 1;
  gaps_optional_until_ = std::max(gaps_optional_until_, passed_ + 1);
  while (paid_ < owed_.size() && owed_[paid_]->sequence <= passed_) ++paid_;
  losses.push_back(gap);
}

}  // namespace fanwire::testing
