bench_sources += files('fanout_bench.cpp', 'hot_path.cpp', 'thread_watch.cpp')
