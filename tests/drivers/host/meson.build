test('host', executable('host_test', 'config_test.cpp', 'host_test.cpp', 'placement_test.cpp',
  dependencies: [host_dep, test_dep]))
