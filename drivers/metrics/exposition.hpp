// Turns streams' figures into Prometheus's families of series.
#pragma once

#include <prometheus/metric_family.h>

#include <ctime>
#include <unordered_map>

#include "fanwire/inspect.hpp"
#include "metrics/catalog.hpp"
#include "metrics/server.hpp"

namespace fanwire::metrics {

struct DiskUse {
  std::uint64_t journal_bytes = 0;  ///< Of the stream's folder, with indexes and prepared space.
  std::uint64_t free_bytes = 0;
  std::uint64_t size_bytes = 0;
};

/// One scrape. Whatever the names that it is given, its labels are text and its series distinct.
class Exposition {
 public:
  void add_stream(const std::string& stream, const StreamStat& stat);
  /// For a stream whose engine does not answer.
  void add_silent_stream(const std::string& stream);
  void add_disk(const std::string& stream, const DiskUse& disk);
  void add_start(std::time_t time);
  void add_node(const Counters& counters);

  [[nodiscard]] std::vector<prometheus::MetricFamily> take() && { return std::move(families_); }

 private:
  using Labels = std::vector<prometheus::ClientMetric::Label>;

  void add(const Metric& metric, Labels labels, std::uint64_t value);
  void add_counters(const Labels& labels, const Counters& counters);
  void add_subscribers(const Labels& labels, const std::vector<SubscriberStat>& subscribers);

  std::vector<prometheus::MetricFamily> families_;
  std::unordered_map<std::string_view, std::size_t> places_;  // In families_, by Metric::name.
};

}  // namespace fanwire::metrics
