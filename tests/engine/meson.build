engine_test_deps = [test_dep, engine_internals_dep]
engine_fixture = static_library('engine_fixture', 'fixture.cpp', dependencies: engine_test_deps)

# The suite `threads` also runs under ThreadSanitizer, which cannot follow a fork.
engine_threads_test = executable('engine_threads_test',
  'client/crowd_test.cpp',
  'client/gate_test.cpp',
  'client/subscribe_test.cpp',
  'fanout/tables_test.cpp',
  'journal/index_test.cpp',
  'journal/key_dictionary_test.cpp',
  'journal/retention_test.cpp',
  'journal/sync_test.cpp',
  'replay/property_test.cpp',
  'ring/ring_test.cpp',
  link_with: engine_fixture, dependencies: engine_test_deps)
test('engine_threads', engine_threads_test, suite: 'threads', protocol: 'gtest', timeout: 600)

engine_test = executable('engine_test',
  'client/cursor_test.cpp',
  'client/many_streams_test.cpp',
  'client/process_test.cpp',
  'client/sources_test.cpp',
  'fanout/admission_test.cpp',
  'journal/journal_test.cpp',
  'stream/full_disk_test.cpp',
  'stream/publish_test.cpp',
  link_with: engine_fixture, dependencies: engine_test_deps)
test('engine', engine_test, protocol: 'gtest', timeout: 600)

subdir('history')
subdir('relay')
subdir('remote')
subdir('workers')
