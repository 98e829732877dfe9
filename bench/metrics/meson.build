bench_sources += files('scrape_bench.cpp')
bench_deps += [metrics_dep, cxx.find_library('civetweb')]
