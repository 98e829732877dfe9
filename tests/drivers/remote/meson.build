test('remote', executable('remote_test',
  'failure_test.cpp',
  'poller_test.cpp',
  'resume_test.cpp',
  'simulation_test.cpp',
  override_options: ['optimization=0'],
  link_with: engine_fixture, dependencies: [gateway_dep, remote_dep, test_dep]),
  suite: 'threads', protocol: 'gtest', timeout: 300)
