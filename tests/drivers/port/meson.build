test('port', executable('port_test',
  'capture_port_test.cpp',
  'frame_test.cpp',
  'input_file_test.cpp',
  'socket_port_test.cpp',
  dependencies: [port_dep, test_dep, zlib, zstd]), timeout: 120)

test('dpdk_port', executable('dpdk_port_test', 'dpdk_port_test.cpp',
  dependencies: [dpdk_port_dep, dpdk_dep, test_dep]), timeout: 120)
