relay_test = executable('relay_test',
  'relay_test.cpp',
  'route_test.cpp',
  link_with: engine_fixture, dependencies: [relay_dep, test_dep],
  override_options: ['optimization=0'])
test('relay', relay_test, suite: 'threads', protocol: 'gtest', timeout: 600)
