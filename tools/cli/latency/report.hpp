// What `latency` found, in each form that it writes.
#pragma once

#include "latency/rig.hpp"

namespace fanwire::cli::latency {

struct Run {
  Load load;
  std::optional<Histogram> latency;  ///< Nothing if the load was too much.
  std::uint64_t floor_p50_ns;        ///< Just before it, since the floor can move. 0 if unknown.
};

struct Report {
  std::string path;  ///< What was measured, in words.
  bool round_trip = false;
  std::vector<unsigned> cpus = {};
  std::string cpu_model = {};
  std::string kernel = {};
  Histogram floor = {};
  Histogram jitter = {};
  std::vector<Run> runs = {};
};

/// The table, up to its first run.
[[nodiscard]] std::string table_head(const Report& report);
[[nodiscard]] std::string table_row(const Run& run);

[[nodiscard]] std::string to_json(const Report& report);

/// One file for each run, one for the floor and one for the jitter. Throws Error.
void write_hgrm_files(const Report& report, const std::filesystem::path& dir);

/// Throws UsageError unless the name ends in .svg, .png or .pdf.
[[nodiscard]] std::filesystem::path parse_plot_file(std::string_view text);
/// Throws Error if `plot` would fail, so that no measurement is wasted.
void check_can_plot(const std::filesystem::path& file);
/// Through gnuplot. Throws Error.
void plot(const Report& report, const std::filesystem::path& file);

}  // namespace fanwire::cli::latency
