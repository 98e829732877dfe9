test('metrics', executable('metrics_test', 'server_test.cpp', 'exposition_test.cpp',
  dependencies: [metrics_dep, prometheus_core, cxx.find_library('civetweb'), test_dep],
  override_options: ['optimization=0']))

test('latency_histogram', executable('latency_histogram_test',
  '../../cli/latency_histogram_test.cpp', latency_histogram,
  include_directories: '../../../tools/cli',
  dependencies: test_dep,
  override_options: ['optimization=0']))
