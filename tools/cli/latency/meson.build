latency_histogram = files('histogram.cpp')

cli_sources += latency_histogram + files('link.cpp', 'local.cpp', 'traffic.cpp')
cli_text_sources += files('latency.cpp', 'plot.cpp', 'report.cpp')
cli_deps += gateway_dep
