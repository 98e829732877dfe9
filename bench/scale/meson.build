bench_sources += files('scale_bench.cpp')
