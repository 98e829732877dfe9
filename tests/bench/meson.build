test('bench_harness',
  executable('bench_harness_test', 'harness_test.cpp', dependencies: [test_dep, harness_dep]),
  suite: 'bench',
  timeout: 120)

# Its rounds spin on two cores, so it runs alone.
test('bench', find_program('/usr/bin/python3'),
  args: ['-B', '-m', 'pytest', '-p', 'no:cacheprovider', '-v', '-rs', meson.current_source_dir()],
  env: {'FANWIRE_BENCH': fanwire_bench.full_path()},
  depends: fanwire_bench,
  suite: 'bench',
  is_parallel: false,
  timeout: 600)
