bench_sources += files('floor_bench.cpp', 'link_bench.cpp')
bench_deps += [gateway_dep, remote_dep]
