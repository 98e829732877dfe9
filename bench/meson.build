harness_lib = static_library('fanwire-bench-harness',
  'harness/checker.cpp',
  'harness/history.cpp',
  'harness/plan.cpp',
  'harness/resident.cpp',
  'harness/round.cpp',
  'harness/samples.cpp',
  'harness/settings.cpp',
  'harness/stage.cpp',
  'harness/veth.cpp',
  'harness/workload.cpp',
  dependencies: [engine_internals_dep, fmt, scratch_dir_dep])
harness_dep = declare_dependency(link_with: harness_lib, include_directories: '.',
  dependencies: [engine_internals_dep, fmt, scratch_dir_dep])

bench_args = []
bench_link_args = []
bench_deps = [
  harness_dep,
  host_dep,
  out_dep,
  dpdk_dep,
  json,
  dependency('benchmark', include_type: 'system'),
  dependency('libnats', include_type: 'system'),
  dependency('libzmq', include_type: 'system'),
  dependency('iceoryx_posh', method: 'cmake', modules: 'iceoryx_posh::iceoryx_posh',
    include_type: 'system'),
]

aeron_prefix = get_option('aeron_prefix')
if aeron_prefix != ''
  # Aeron is built for this machine, and link-time optimisation inlines it only into code that is
  # too. Every system's generator and handler then get the same instructions.
  bench_args += ['-march=native', '-DFANWIRE_BENCH_AERON']
  bench_link_args += ['-march=native', '-O3', '-flto=auto']
  aeron_adapter = static_library('fanwire-bench-aeron', 'systems/aeron.cpp',
    'systems/aeron_udp.cpp',
    cpp_args: bench_args + ['-flto', '-isystem' + aeron_prefix / 'include/aeron',
      '-isystem' + aeron_prefix / 'include/aeronmd'],
    dependencies: harness_dep)
  bench_deps += declare_dependency(link_with: aeron_adapter, dependencies: [
    cxx.find_library('aeron_driver_static', dirs: aeron_prefix / 'lib', static: true),
    cxx.find_library('bsd'),
    cxx.find_library('uuid'),
  ])
endif

bench_sources = files(
  'drivers/import_bench.cpp',
  'drivers/output_bench.cpp',
  'drivers/wire_bench.cpp',
  'engine/delivery_bench.cpp',
  'engine/disconnect_bench.cpp',
  'engine/footprint_bench.cpp',
  'engine/growth_bench.cpp',
  'engine/history_bench.cpp',
  'engine/resume.cpp',
  'engine/sustained_bench.cpp',
  'main.cpp',
  'systems/fanwire.cpp',
  'systems/fanwire_history.cpp',
  'systems/iceoryx.cpp',
  'systems/jetstream.cpp',
  'systems/zeromq.cpp',
)
subdir('fanout')
subdir('scale')
subdir('link')
subdir('cascade')
subdir('bindings')
subdir('interfaces')
subdir('metrics')

fanwire_bench = executable('fanwire-bench', bench_sources,
  cpp_args: bench_args,
  link_args: bench_link_args,
  dependencies: bench_deps)

# Meson builds a target in the folder that declares it, and users run build/fanwire-bench.
run_command('ln', '-sfn', 'bench/fanwire-bench', meson.project_build_root() / 'fanwire-bench',
  check: true)
