link_rig = static_library('link-rig', 'journal.cpp', 'rig.cpp',
  dependencies: [link_dep, test_dep], override_options: ['optimization=1'])

test('link', executable('link_test',
  '../feed/allocations.cpp',
  'allocation_test.cpp',
  'delivery_test.cpp',
  'failure_test.cpp',
  'pace_test.cpp',
  'safety_test.cpp',
  'secret_test.cpp',
  'simulation_test.cpp',
  link_with: link_rig, dependencies: [link_dep, test_dep], override_options: ['optimization=0']),
  timeout: 300)
