bench_sources += files('fanout_bench.cpp')
