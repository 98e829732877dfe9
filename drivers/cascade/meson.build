cascade_libraries = [
  port_dep,
  fmt,
  json,
  dependency('absl_strings', include_type: 'system'),
  # Only its headers: see curl.hpp.
  dependency('libcurl', include_type: 'system').partial_dependency(compile_args: true, includes: true),
]

# All that a subscriber needs to find a node.
discovery_lib = static_library('fanwire-discovery',
  'capacity.cpp',
  'curl.cpp',
  'etcd.cpp',
  'etcd_options.cpp',
  'finder.cpp',
  'http.cpp',
  'plan.cpp',
  'routes.cpp',
  'schema.cpp',
  'survey.cpp',
  dependencies: cascade_libraries)
discovery_dep = declare_dependency(link_with: discovery_lib, dependencies: port_dep)

if whole_project
  cascade_lib = static_library('fanwire-cascade',
    'agent.cpp',
    'balancer.cpp',
    'coordinator.cpp',
    'judge.cpp',
    'keeper.cpp',
    'lease.cpp',
    'mirror.cpp',
    'node.cpp',
    'office.cpp',
    'planner.cpp',
    'pool_folder.cpp',
    'selection.cpp',
    'topology.cpp',
    dependencies: cascade_libraries + discovery_dep)
  cascade_dep = declare_dependency(link_with: cascade_lib, dependencies: discovery_dep)
endif
