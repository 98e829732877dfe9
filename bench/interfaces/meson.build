bench_sources += files('interfaces_bench.cpp')
