// Draws a report with gnuplot.
#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <array>
#include <cmath>

#include "base/error.hpp"
#include "base/fd.hpp"
#include "escape.hpp"
#include "figures.hpp"
#include "latency/report.hpp"
#include "options.hpp"
#include "output.hpp"

namespace fanwire::cli::latency {
namespace {

namespace fs = std::filesystem;

/// Something that a sweep can vary.
struct Axis {
  std::string_view name;
  std::string_view unit;
  std::uint64_t (*of)(const Load&);
};

constexpr std::array<Axis, 3> axes{{
    {"messages a second", " msg/s", [](const Load& load) { return load.rate; }},
    {"payload bytes", " bytes", [](const Load& load) { return load.payload_bytes; }},
    {"subscribers", " subscribers",
     [](const Load& load) -> std::uint64_t { return load.subscribers; }},
}};

std::string describe(const Load& load, const std::vector<Axis>& by) {
  std::vector<std::string> parts;
  for (const Axis& axis : by) {
    parts.push_back(exact_text(axis.of(load)).append(axis.unit));
    if (axis.of(load) == 1 && axis.name == "subscribers") parts.back().pop_back();
  }
  return absl::StrJoin(parts, ", ");
}

/// Within single quotes, gnuplot runs and expands nothing.
std::string literal(const std::string& text) {
  return "'" + absl::StrReplaceAll(escape_controls(text), {{"'", "''"}}) + "'";
}

std::string terminal_for(const fs::path& file, int height) {
  constexpr int width = 860;
  constexpr std::string_view look = "noenhanced background '#ffffff'";
  const std::string type = absl::AsciiStrToLower(file.extension().string());
  if (type == ".svg")
    return fmt::format("svg size {},{} font 'sans-serif,13' {}", width, height, look);
  if (type == ".png")
    return fmt::format("pngcairo size {},{} font 'sans,10' {}", width, height, look);
  if (type == ".pdf")
    return fmt::format("pdfcairo size {},{} {}", width / 100.0, height / 100.0, look);
  throw UsageError(fmt::format("{} does not end in .svg, .png or .pdf", quote(file.string())));
}

using Points = std::vector<std::pair<double, std::uint64_t>>;  // Each with its latency in ns.

/// One `plot` command, with its data behind it.
class Panel {
 public:
  void add(const std::string& title, std::string_view style, const Points& points) {
    if (points.empty()) return;
    curves_.push_back(fmt::format("'-' {} title {}", style, literal(title)));
    for (const auto& [x, span_ns] : points) {
      const double span_us = static_cast<double>(std::max<std::uint64_t>(span_ns, 1)) / 1000;
      data_ += fmt::format("{:g} {:g}\n", x, span_us);
      least_us_ = std::min(least_us_, span_us);
      most_us_ = std::max(most_us_, span_us);
    }
    data_ += "e\n";
  }
  [[nodiscard]] std::string script() const {
    return fmt::format("set yrange [1e{}:1e{}]\nplot {}\n{}", std::floor(std::log10(least_us_)),
                       std::floor(std::log10(most_us_)) + 1, absl::StrJoin(curves_, ", "), data_);
  }

 private:
  std::vector<std::string> curves_;
  std::string data_;
  double least_us_ = HUGE_VAL;
  double most_us_ = 0;
};

/// Along the x axis goes 1 / (1 - percentile), so that each further nine takes the same width.
Points percentile_points(const Histogram& histogram) {
  Points points;
  const auto count = static_cast<double>(histogram.count());
  for (const Histogram::Step& step : histogram.distribution()) {
    const double one_in = step.percent == 100 ? count : std::min(count, 100 / (100 - step.percent));
    points.emplace_back(one_in, step.ns);
  }
  return points;
}

std::string percentile_panel(const Report& report, const std::vector<Axis>& varied) {
  Panel panel;
  std::uint64_t count_max = 10;
  for (int type = 0; const Run& run : report.runs) {
    if (!run.latency) continue;
    count_max = std::max(count_max, run.latency->count());
    panel.add(varied.empty() ? "fanwire" : describe(run.load, varied),
              fmt::format("with lines lt {} lw 2 dt {}", type + 1, type / 6 % 4 + 1),
              percentile_points(*run.latency));
    ++type;
  }
  panel.add("floor", "with lines lc '#000000' dt 2", percentile_points(report.floor));
  panel.add("jitter", "with lines lc '#888888' dt 3 lw 1.5", percentile_points(report.jitter));
  return fmt::format(
             "set xlabel 'percentile'\nset xrange [1:{}]\n"
             "set xtics ('0' 1, '50' 2, '90' 10, '99' 100, '99.9' 1e3, '99.99' 1e4, '99.999' 1e5,"
             " '99.9999' 1e6, '99.99999' 1e7)\n",
             count_max) +
         panel.script();
}

std::string sweep_panel(const Report& report, const Axis& axis) {
  std::vector<const Run*> runs;
  runs.reserve(report.runs.size());
  for (const Run& run : report.runs) runs.push_back(&run);
  std::ranges::sort(runs, {}, [&](const Run* run) { return axis.of(run->load); });
  Panel panel;
  const auto add = [&](const std::string& title, std::string_view style, auto ns_of) {
    Points points;
    for (const Run* run : runs) {
      if (!run->latency || ns_of(*run) == 0) continue;
      points.emplace_back(axis.of(run->load), ns_of(*run));
    }
    panel.add(title, style, points);
  };
  for (int type = 0; const double percent : {99.9, 99.0, 50.0}) {
    add(fmt::format("p{}", percent), fmt::format("with linespoints lt {} lw 2 pt 7", 6 - type++),
        [percent](const Run& run) { return run.latency->at(percent); });
  }
  add("floor p50", "with lines lc '#000000' dt 2", [](const Run& run) { return run.floor_p50_ns; });

  std::vector<std::string> tics;
  tics.reserve(runs.size());
  for (const Run* run : runs) {
    tics.push_back(fmt::format("'{}{}' {}", exact_text(axis.of(run->load)),
                               run->latency ? "" : " (overloaded)", axis.of(run->load)));
  }
  return fmt::format("unset title\nset xlabel '{}'\nset xrange [{}/1.3:{}*1.3]\nset xtics ({})\n",
                     axis.name, axis.of(runs.front()->load), axis.of(runs.back()->load),
                     absl::StrJoin(tics, ", ")) +
         panel.script();
}

std::string script_for(const Report& report, const fs::path& file) {
  std::vector<Axis> varied;
  std::vector<Axis> fixed;
  const Load& first = report.runs.front().load;
  for (const Axis& axis : axes) {
    const auto differs = [&](const Run& run) { return axis.of(run.load) != axis.of(first); };
    (std::ranges::any_of(report.runs, differs) ? varied : fixed).push_back(axis);
  }
  const bool two_panels = varied.size() == 1;
  const int height = std::max(380, 160 + 20 * static_cast<int>(report.runs.size()));
  std::string title = report.path;
  if (!fixed.empty()) title += "; " + describe(first, fixed);

  std::string script =
      fmt::format("set encoding utf8\nset terminal {}\nset title {}\n",
                  terminal_for(file, two_panels ? 2 * height - 60 : height), literal(title));
  // Okabe and Ito's colours, which the colour-blind can tell apart.
  for (int type = 0;
       const char* colour : {"0072b2", "e69f00", "009e73", "cc79a7", "56b4e9", "d55e00"}) {
    script += fmt::format("set linetype {} lc '#{}'\n", ++type, colour);
  }
  script += fmt::format(
      "set linetype cycle 6\nset logscale xy\nset ylabel '{}'\n"
      "set ytics ('1 ns' 1e-3, '10 ns' 0.01, '100 ns' 0.1, '1 µs' 1, '10 µs' 10, '100 µs' 100,"
      " '1 ms' 1e3, '10 ms' 1e4, '100 ms' 1e5, '1 s' 1e6, '10 s' 1e7)\n"
      "set grid lt 1 lc '#e4e4e4'\nset border 3\nset tics nomirror out\n"
      "set lmargin at screen 0.12\nset rmargin at screen {}\n"
      "set key at graph 1.02, 1 left top Left reverse samplen 3\n",
      report.round_trip ? "round trip" : "one way",
      0.79 - 0.11 * static_cast<double>(std::max<std::size_t>(varied.size(), 1) - 1));
  if (!two_panels) return script + percentile_panel(report, varied);
  return script + "set multiplot layout 2,1\n" + percentile_panel(report, varied) +
         sweep_panel(report, varied.front()) + "unset multiplot\n";
}

/// The script names no file: it comes on standard input, and the picture on standard output.
void run_gnuplot(const std::string& script, const fs::path& output) {
  const base::Fd in(memfd_create("script", MFD_CLOEXEC));
  if (!in || pwrite(in.get(), script.data(), script.size(), 0) != std::ssize(script)) {
    base::fail_errno("cannot hold gnuplot's script");
  }
  const base::Fd out(open(output.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  if (!out) base::fail_errno("cannot write {}", output.string());
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, in.get(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, out.get(), STDOUT_FILENO);
  std::string program = "gnuplot";
  std::string defaults = "--default-settings";
  const std::array<char*, 3> arguments{program.data(), defaults.data(), nullptr};
  pid_t child = 0;
  const int error =
      posix_spawnp(&child, program.c_str(), &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw base::SystemError("--plot needs gnuplot (Debian: gnuplot-nox)", error);
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  if (status != 0) throw Error("gnuplot failed");
}

}  // namespace

fs::path parse_plot_file(std::string_view text) {
  static_cast<void>(terminal_for(text, 1));
  return text;
}

void check_can_plot(const fs::path& file) {
  run_gnuplot("set terminal " + terminal_for(file, 100) + '\n', "/dev/null");
  const fs::path target = exists(file) ? file : absolute(file).parent_path();
  if (is_directory(file)) throw base::SystemError("cannot write " + file.string(), EISDIR);
  if (access(target.c_str(), W_OK) != 0) base::fail_errno("cannot write {}", file.string());
}

void plot(const Report& report, const fs::path& file) {
  if (std::ranges::none_of(report.runs, [](const Run& run) { return run.latency.has_value(); })) {
    return cli::report("no run was completed, so there is no plot");
  }
  run_gnuplot(script_for(report, file), file);
}

}  // namespace fanwire::cli::latency
