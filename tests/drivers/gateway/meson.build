test('gateway', executable('gateway_test',
  'delivery_test.cpp',
  'service_test.cpp',
  override_options: ['optimization=0'],
  dependencies: [gateway_dep, remote_dep, test_dep]), timeout: 300)
