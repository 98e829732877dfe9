# The benchmarks run the package, so it is built with them.
python_built = custom_target('python-built', output: 'python_built.h',
  command: ['touch', '@OUTPUT@'],
  depends: python_package)

bindings_bench = static_library('fanwire-bench-bindings', 'c_bench.cpp', 'python_bench.cpp',
  python_built,
  cpp_args: [
    '-DFANWIRE_PYTHON="@0@"'.format(python.full_path()),
    '-DFANWIRE_PYTHON_PATH="@0@"'.format(python_path),
    '-DFANWIRE_ROUNDS_PY="@0@"'.format(meson.current_source_dir() / 'rounds.py'),
  ] + bench_args,
  dependencies: [harness_dep, capi_dep])
bench_deps += declare_dependency(link_with: bindings_bench, dependencies: capi_dep)
