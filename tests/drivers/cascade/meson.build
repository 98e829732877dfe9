test('cascade-planning', executable('cascade_planning_test',
  'planner_test.cpp',
  'policy_test.cpp',
  'schema_test.cpp',
  dependencies: [cascade_dep, test_dep],
  override_options: ['optimization=0']), timeout: 300)

test('cascade-simulation', executable('cascade_simulation_test',
  'simulation_test.cpp',
  'world.cpp',
  dependencies: [cascade_dep, test_dep],
  override_options: ['optimization=1']), timeout: 600)

test('cascade-etcd', executable('cascade_etcd_test',
  'etcd_test.cpp',
  'node_test.cpp',
  dependencies: [cascade_dep, test_dep],
  override_options: ['optimization=0']), timeout: 600)
