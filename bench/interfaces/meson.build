bench_sources += files('interfaces_bench.cpp', 'shapes_bench.cpp')

# They time other programs, so their own code need not be fast.
command_bench = static_library('fanwire-bench-commands',
  'content.cpp',
  'program.cpp',
  'reading_bench.cpp',
  'start_bench.cpp',
  'writing_bench.cpp',
  command_built,
  cpp_args: '-DFANWIRE_BINARY="@0@"'.format(fanwire_exe.full_path()),
  objects: fanwire_exe.extract_objects('escape.cpp'),
  dependencies: [harness_dep, feed_dep, trial_dep, dependency('absl_strings', include_type: 'system')],
  override_options: ['optimization=1'])
bench_deps += declare_dependency(link_with: command_bench)
