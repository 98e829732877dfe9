cli_sources += files(
  'etcd_arguments.cpp',
  'plan.cpp',
  'topology.cpp',
  'topology_text.cpp',
)
cli_deps += cascade_dep
