// Presents the catalog through Google Benchmark. One repetition is one round.
#include <benchmark/benchmark.h>

#include <algorithm>

#include "cases.hpp"

namespace fanwire::bench {
namespace {

std::vector<Benchmark> all_benchmarks() {
  Catalog catalog;
  add_delivery_cases(catalog);
  add_sustained_cases(catalog);
  add_disconnect_cases(catalog);
  add_footprint_cases(catalog);
  add_history_cases(catalog);
  add_growth_cases(catalog);
  add_import_cases(catalog);
  add_wire_cases(catalog);
  add_output_cases(catalog);
  add_cascade_cases(catalog);
  add_relay_hop_cases(catalog);
  add_c_cases(catalog);
  add_python_cases(catalog);
  add_scrape_cases(catalog);
  add_fanout_cases(catalog);
  add_interface_cases(catalog);
  add_scale_cases(catalog);
  add_link_cases(catalog);
  add_link_floor_cases(catalog);
  add_iceoryx_cases(catalog);
  add_jetstream_cases(catalog);
  add_zeromq_cases(catalog);
#ifdef FANWIRE_BENCH_AERON
  add_aeron_cases(catalog);
  add_aeron_udp_cases(catalog);
#endif
  std::vector<Benchmark> benchmarks = catalog.benchmarks();
  std::ranges::sort(benchmarks, {}, &Benchmark::name);
  return benchmarks;
}

int run(std::vector<char*> arguments) {
  // Makes one iteration enough. Asking each benchmark for one would change its name.
  std::string one_iteration = "--benchmark_min_time=0";
  arguments.insert(arguments.begin() + 1, one_iteration.data());
  int count = static_cast<int>(arguments.size());
  benchmark::Initialize(&count, arguments.data());
  if (benchmark::ReportUnrecognizedArguments(count, arguments.data())) return 2;
  Round::fail_on_signals();

  bool failed = false;
  // They own the stores. Google Benchmark's copies would be destroyed as each forked part exits.
  const std::vector<Benchmark> benchmarks = all_benchmarks();
  for (const Benchmark& entry : benchmarks) {
    const auto repetition = [&failed, &entry](benchmark::State& state) {
      while (state.KeepRunning()) {
        try {
          for (const auto& [name, value] : entry.run_round()) state.counters[name] = value;
        } catch (const std::exception& error) {
          state.SkipWithError(error.what());
          failed = true;
        }
      }
    };
    benchmark::RegisterBenchmark(entry.name.c_str(), repetition)->Unit(benchmark::kMillisecond);
  }
  const std::size_t matched = benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
  return failed || matched == 0 ? 1 : 0;
}

}  // namespace
}  // namespace fanwire::bench

int main(int argc, char** argv) { return fanwire::bench::run({argv, argv + argc}); }
