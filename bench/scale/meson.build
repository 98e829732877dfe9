bench_sources += files(
  'keys_bench.cpp',
  'payload_bench.cpp',
  'scale_bench.cpp',
  'storm_bench.cpp',
  'streams_bench.cpp',
  'subscribers_bench.cpp',
  'usage.cpp',
)

bench_deps += declare_dependency(link_with: static_library('fanwire-bench-day', 'day_bench.cpp',
  cpp_args: '-DFANWIRE_BINARY="@0@"'.format(fanwire_exe.full_path()),
  dependencies: [harness_dep, host_dep, json]))
