#include "audit.hpp"

#include "output.hpp"
#include "process.hpp"
#include "stream_access.hpp"
#include "wording.hpp"

namespace fanwire::cli {
namespace {

using Kind = Position::Kind;

constexpr std::size_t kept_bytes_max = std::size_t{1} << 20;

/// Leaves the rest of a poll for the next one.
struct Full : std::exception {};

}  // namespace

Audit::Audit(std::string_view stream, SubscribeOptions options, std::string label)
    : label_(std::move(label)), is_remote_(options.remote != nullptr) {
  stop_at_journal_end(stream, options);
  poller_.subscribe(stream, options);
}

/// A subscription would wait for a position that is still to come.
void Audit::stop_at_journal_end(std::string_view stream, SubscribeOptions& options) {
  const Position until = options.until.value_or(Position::now());
  options.until = until;
  if (until.kind == Kind::now && options.from.kind != Kind::sequence) return;

  const Range range = StreamAccess::of(stream, options).range();
  if (until.kind == Kind::sequence && until.value > range.last_seq) {
    findings_.ends_before = sequence_max_ = until.value;
    options.until = Position::now();
  } else if (until.kind == Kind::time && (range.last_seq == 0 || until.at > range.last_time)) {
    time_end_ = until.at;
    options.until = Position::now();
  }
  if (options.from.kind == Kind::sequence && options.from.value > range.last_seq + 1) {
    findings_.ends_before = findings_.ends_before.value_or(options.from.value);
  }
  if (findings_.ends_before) {
    report(fmt::format("{}the journal ends at sequence {}, so {} to {} are missing", label_,
                       range.last_seq, range.last_seq + 1, *findings_.ends_before));
  }
}

template <class OnMessage>
void Audit::step(const OnMessage& on_message) {
  if (stop_requested()) throw Error("stopped before the end of the range");
  const auto take = [&](const Message& message) {
    if (message.sequence > sequence_max_ || (time_end_ && message.time >= *time_end_)) return;
    findings_.receipt.add(message);
    on_message(message);
  };
  if (poller_.poll(take, [this](const Event& event) { handle(event); }) == 0) {
    poller_.wait(idle_period);
  }
}

void Audit::refill() {
  items_.clear();
  next_ = 0;
  bytes_.clear();
  bytes_.reserve(kept_bytes_max + key_bytes_max + payload_bytes_max);
  const auto keep = [&](std::string_view text) {
    return std::string_view(bytes_.append(text)).substr(bytes_.size() - text.size());
  };
  try {
    while (items_.empty() && !poller_.done()) {
      step([&](const Message& message) {
        items_.push_back(
            {message.sequence, message.time, keep(message.key()), keep(message.text())});
        if (bytes_.size() > kept_bytes_max) throw Full();
      });
    }
  } catch (const Full&) {
    return;
  }
}

const Audit::Findings& Audit::finish() {
  while (!poller_.done()) step([](const Message&) {});
  return findings_;
}

void Audit::handle(const Event& event) {
  const bool is_out_of_reach = is_remote_ && event.kind == Event::Kind::engine_lost;
  if (event.kind == Event::Kind::failed || is_out_of_reach) throw Error(label_ + event.reason);
  if (event.kind != Event::Kind::gap) return;
  report(label_ + describe_gap(event));
  if (findings_.gap_count++ < Findings::gaps_listed_max) findings_.gaps.push_back(event.gap);
}

}  // namespace fanwire::cli
