#include "metrics/exposition.hpp"

#include <utf8.h>

#include <algorithm>

namespace fanwire::metrics {
namespace {

constexpr Metric stream_up{"stream_up", Kind::gauge, "1 if the stream's engine answered."};

// Few, since each is a series for every subscriber. `stat` has the rest.
constexpr std::pair<const char*, Metric> of_a_remote_subscriber[] = {
    {"repairs", {"subscriber_repairs", Kind::counter, "Datagrams sent to the subscriber again."}},
    {"round_trip_ns",
     {"subscriber_round_trip_seconds", Kind::gauge, "The subscriber's round trip.", 1e-9}},
};

/// Labels must be UTF-8, and end up on terminals and pagers. Quotes, backslashes and line feeds
/// have escapes in the format; other controls have none.
std::string as_label(std::string_view bytes) {
  constexpr char32_t replacement = 0xfffd;
  std::u32string text = utf8::utf8to32(utf8::replace_invalid(bytes));
  const auto is_control = [](char32_t code) {
    return (code < ' ' && code != '\n') || (code >= 0x7f && code <= 0x9f) || code == U'\u2028' ||
           code == U'\u2029';
  };
  std::ranges::replace_if(text, is_control, replacement);
  return utf8::utf32to8(text);
}

/// Prometheus rejects a series that comes twice, so the second of a name is its `copy` 2.
class Copies {
 public:
  void mark(std::vector<prometheus::ClientMetric::Label>& labels, std::string_view metric = {}) {
    std::string identity(metric);
    for (const auto& label : labels) identity.append(1, '\0').append(label.value);
    if (const unsigned copy = ++seen_[identity]; copy > 1) {
      labels.push_back({"copy", std::to_string(copy)});
    }
  }

 private:
  std::unordered_map<std::string, unsigned> seen_;
};

prometheus::MetricFamily family_of(const Metric& metric) {
  using prometheus::MetricType;
  const bool counts = metric.kind == Kind::counter;
  return {"fanwire_" + std::string(metric.name) + (counts ? "_total" : ""),
          std::string(metric.help),
          counts                       ? MetricType::Counter
          : metric.kind == Kind::gauge ? MetricType::Gauge
                                       : MetricType::Untyped,
          {}};
}

}  // namespace

void Exposition::add_stream(const std::string& stream, const StreamStat& stat) {
  const Labels labels{{"stream", stream}};
  add(stream_up, labels, 1);
  add({"messages", Kind::counter, "Messages in the stream since it began: its last sequence."},
      labels, stat.last_seq);
  add({"durable_messages", Kind::counter, "Messages that have reached the disk."}, labels,
      stat.durable_seq);
  add({"durable_lag_messages", Kind::gauge, "Messages that a power cut would lose."}, labels,
      stat.last_seq - std::min(stat.durable_seq, stat.last_seq));
  add({"journal_stalled", Kind::gauge, "1 while the journal takes no messages, as on a full disk."},
      labels, stat.stalled.empty() ? 0 : 1);
  add({"keys", Kind::gauge, "Distinct keys so far."}, labels, stat.keys);
  add({"publishers", Kind::gauge, "Publishers in other processes."}, labels, stat.publishers);
  add_counters(labels, stat.counters);
  add_subscribers(labels, stat.subscribers);
}

void Exposition::add_silent_stream(const std::string& stream) {
  add(stream_up, {{"stream", stream}}, 0);
}

void Exposition::add_disk(const std::string& stream, const DiskUse& disk) {
  const Labels labels{{"stream", stream}};
  add({"journal_bytes", Kind::gauge,
       "Disk that the stream takes, with indexes and prepared space."},
      labels, disk.journal_bytes);
  add({"disk_free_bytes", Kind::gauge, "Room left on the journal's file system."}, labels,
      disk.free_bytes);
  add({"disk_size_bytes", Kind::gauge, "Size of the journal's file system."}, labels,
      disk.size_bytes);
}

void Exposition::add_start(std::time_t time) {
  add({"start_time_seconds", Kind::gauge, "When the process began to serve, and to count from 0."},
      {}, static_cast<std::uint64_t>(time));
}

void Exposition::add_node(const Counters& counters) { add_counters({}, counters); }

void Exposition::add(const Metric& metric, Labels labels, std::uint64_t value) {
  const auto [place, is_new] = places_.try_emplace(metric.name, families_.size());
  if (is_new) families_.push_back(family_of(metric));
  prometheus::ClientMetric& series = families_[place->second].metric.emplace_back();
  series.label = std::move(labels);
  // The family's type says which is written.
  series.counter.value = series.gauge.value = series.untyped.value =
      static_cast<double>(value) * metric.scale;
}

void Exposition::add_counters(const Labels& labels, const Counters& counters) {
  Copies copies;
  for (const auto& [name, value] : counters) {
    const Series series = series_of(name);
    Labels own = labels;
    if (!series.label.empty()) {
      own.push_back({std::string(series.label), as_label(series.value)});
      copies.mark(own, series.metric->name);
    }
    add(*series.metric, std::move(own), value);
  }
}

void Exposition::add_subscribers(const Labels& labels,
                                 const std::vector<SubscriberStat>& subscribers) {
  std::map<std::string, std::uint64_t> in_state{{"live", 0}, {"replay", 0}};
  std::uint64_t lag_max = 0;
  Copies copies;
  for (const SubscriberStat& subscriber : subscribers) {
    ++in_state[subscriber.state];
    lag_max = std::max(lag_max, subscriber.lag);
    Labels own = labels;
    own.push_back({"subscriber", as_label(subscriber.name)});
    if (!subscriber.address.empty()) {
      own.push_back({"address", subscriber.address});
    } else if (subscriber.pid != 0) {
      own.push_back({"pid", std::to_string(subscriber.pid)});
    }
    copies.mark(own);
    for (const auto& [counter, metric] : of_a_remote_subscriber) {
      const auto found = subscriber.counters.find(counter);
      if (found != subscriber.counters.end()) add(metric, own, found->second);
    }
    add({"subscriber_lag_messages", Kind::gauge,
         "Messages of the stream, matching or not, that the subscriber has yet to pass."},
        own, subscriber.lag);
    if (subscriber.fallbacks == 0) continue;  // Most never do, and it would double the series.
    add({"subscriber_fallbacks", Kind::counter,
         "Times that the subscriber's ring filled and it fell back to replay."},
        std::move(own), subscriber.fallbacks);
  }
  add({"greatest_lag_messages", Kind::gauge, "The lag of the subscriber that is furthest behind."},
      labels, lag_max);
  for (const auto& [state, count] : in_state) {
    Labels own = labels;
    own.push_back({"state", state});
    add({"subscribers", Kind::gauge, "Subscriptions now."}, std::move(own), count);
  }
}

}  // namespace fanwire::metrics
