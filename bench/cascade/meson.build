# One of them runs the command, so that is built with them.
command_built = custom_target('command-built', output: 'command_built.h',
  command: ['touch', '@OUTPUT@'],
  depends: fanwire_exe)

cascade_bench = static_library('fanwire-bench-cascade', 'cascade_bench.cpp', command_built,
  cpp_args: '-DFANWIRE_BINARY="@0@"'.format(fanwire_exe.full_path()),
  dependencies: [harness_dep, trial_dep])
bench_deps += declare_dependency(link_with: cascade_bench)
bench_sources += files('hop_bench.cpp')
