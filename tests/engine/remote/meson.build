test('engine_remote', executable('engine_remote_test',
  'bookmark_test.cpp',
  'control_test.cpp',
  'pause_test.cpp',
  override_options: ['optimization=0'],
  link_with: engine_fixture, dependencies: engine_test_deps),
  suite: 'threads', protocol: 'gtest', timeout: 300)
