#include "latency/report.hpp"

#include <array>
#include <fstream>

#include "base/error.hpp"
#include "figures.hpp"
#include "json_line.hpp"

namespace fanwire::cli::latency {
namespace {

struct Column {
  std::string_view name;
  std::string_view member;
  double percent;
};

constexpr std::array<Column, 6> columns{{{"p50", "p50_ns", 50},
                                         {"p90", "p90_ns", 90},
                                         {"p99", "p99_ns", 99},
                                         {"p99.9", "p999_ns", 99.9},
                                         {"p99.99", "p9999_ns", 99.99},
                                         {"max", "max_ns", 100}}};

constexpr std::string_view row_start = "{:>7} {:>7} {:>5}";
constexpr std::string_view cell = " {:>7}";

/// A percentile that too few samples stand behind would only repeat the maximum.
bool has_enough(const Histogram& histogram, double percent) {
  const double beyond = static_cast<double>(histogram.count()) * (100 - percent) / 100;
  return histogram.count() != 0 && (percent == 100 || beyond > 0.999);
}

std::string cells(const Histogram& histogram) {
  std::string text;
  for (const Column& column : columns) {
    const bool known = has_enough(histogram, column.percent);
    text += fmt::format(cell, known ? ns_text(histogram.at(column.percent)) : "-");
  }
  return text;
}

Json as_json(const Histogram& histogram) {
  if (histogram.count() == 0) return nullptr;
  Json object{{"count", histogram.count()}, {"min_ns", histogram.at(0)}};
  for (const Column& column : columns) {
    object[std::string(column.member)] =
        has_enough(histogram, column.percent) ? Json(histogram.at(column.percent)) : Json();
  }
  object["mean_ns"] = std::llround(histogram.mean());
  object["stddev_ns"] = std::llround(histogram.deviation());
  return object;
}

void write_hgrm(const Histogram& histogram, const std::filesystem::path& file) {
  if (histogram.count() == 0) {
    std::filesystem::remove(file);  // An earlier sweep's would pass for this one's.
    return;
  }
  if (!(std::ofstream(file) << histogram.as_hgrm() << std::flush)) {
    base::fail_errno("cannot write {}", file.string());
  }
}

}  // namespace

std::string table_head(const Report& report) {
  std::string text = report.path + "\n\n" + fmt::format(row_start, "MSG/S", "BYTES", "SUBS");
  for (const Column& column : columns) text += fmt::format(cell, column.name);
  constexpr std::string_view baseline = "{:21}{}\n";
  return text + "  floor p50\n" +
         fmt::format(baseline, "jitter: only spinning", cells(report.jitter)) +
         fmt::format(baseline,
                     report.round_trip ? "floor: bare datagrams" : "floor: one cache line",
                     cells(report.floor));
}

std::string table_row(const Run& run) {
  const Load& load = run.load;
  const std::string start =
      fmt::format(row_start, exact_text(load.rate), load.payload_bytes, load.subscribers);
  if (!run.latency) return start + "  overloaded\n";
  return fmt::format("{}{} {:>10}\n", start, cells(*run.latency),
                     run.floor_p50_ns != 0 ? ns_text(run.floor_p50_ns) : "-");
}

std::string to_json(const Report& report) {
  Json runs = Json::array();
  for (const auto& [load, latency, floor_p50_ns] : report.runs) {
    runs.push_back({{"rate", load.rate},
                    {"payload_bytes", load.payload_bytes},
                    {"subscribers", load.subscribers},
                    {"keyed", load.keyed},
                    {"duration_ns", load.duration.count()},
                    {"overloaded", !latency},
                    {"floor_p50_ns", floor_p50_ns != 0 ? Json(floor_p50_ns) : Json()},
                    {"latency", latency ? as_json(*latency) : Json()}});
  }
  return json_line({{"path", report.path},
                    {"round_trip", report.round_trip},
                    {"cpus", report.cpus},
                    {"cpu_model", report.cpu_model},
                    {"kernel", report.kernel},
                    {"floor", as_json(report.floor)},
                    {"jitter", as_json(report.jitter)},
                    {"runs", std::move(runs)}});
}

void write_hgrm_files(const Report& report, const std::filesystem::path& dir) {
  write_hgrm(report.floor, dir / "floor.hgrm");
  write_hgrm(report.jitter, dir / "jitter.hgrm");
  for (const auto& [load, latency, floor_p50_ns] : report.runs) {
    write_hgrm(latency.value_or(Histogram()),
               dir / fmt::format("rate{}-bytes{}-{}{}.hgrm", load.rate, load.payload_bytes,
                                 load.keyed ? "keyed" : "subs", load.subscribers));
  }
}

}  // namespace fanwire::cli::latency
