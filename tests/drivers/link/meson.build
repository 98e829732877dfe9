link_rig = static_library('link-rig', 'journal.cpp', 'rig.cpp',
  dependencies: [link_dep, test_dep], override_options: ['optimization=1'])

test('link_simulation', executable('link_simulation_test', 'pace_test.cpp', 'simulation_test.cpp',
  link_with: link_rig, dependencies: [link_dep, test_dep], override_options: ['optimization=0']),
  timeout: 300)
