workers_test = executable('workers_test', 'workers_test.cpp',
  link_with: engine_fixture, dependencies: engine_test_deps)
test('workers', workers_test, suite: 'threads', protocol: 'gtest', timeout: 600)

# The engine's own tests again, with workers in every stream that their fixture hosts.
with_workers = {'FANWIRE_TEST_WORKERS': '2'}
test('workers_property', engine_threads_test, args: '--gtest_filter=Seeds/Property.*/?',
  env: with_workers, suite: 'threads', protocol: 'gtest', timeout: 600)
test('workers_subscribe', engine_threads_test, args: '--gtest_filter=Subscribe.*',
  env: with_workers, suite: 'threads', protocol: 'gtest', timeout: 600)
test('workers_processes', engine_test, args: '--gtest_filter=Processes.*',
  env: with_workers, protocol: 'gtest', timeout: 600)
