test('feed', executable('feed_test',
  'calendar_test.cpp',
  'describe_test.cpp',
  'feed_handler_test.cpp',
  'file_source_test.cpp',
  'fixtures.cpp',
  'simulation_test.cpp',
  'synthetic_itch_test.cpp',
  dependencies: [feed_dep, test_dep]), timeout: 300)
