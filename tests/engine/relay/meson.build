engine_replica_test = executable('engine_replica_test',
  'journal_reader_test.cpp',
  'replica_test.cpp',
  'running_engine_test.cpp',
  link_with: engine_fixture, dependencies: [test_dep, engine_dep],
  override_options: ['optimization=0'])
test('engine_replica', engine_replica_test, suite: 'threads', protocol: 'gtest', timeout: 600)
