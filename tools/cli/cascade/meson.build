# The benchmarks use it too.
trial_lib = static_library('fanwire-trial', 'topology_text.cpp', 'trial.cpp',
  include_directories: '..',
  dependencies: [cascade_dep, fmt, remote_dep, scratch_dir_dep])
trial_dep = declare_dependency(link_with: trial_lib, include_directories: '..',
  dependencies: [cascade_dep, remote_dep])

cli_sources += files(
  'demo.cpp',
  'etcd_arguments.cpp',
  'plan.cpp',
  'relay.cpp',
  'topology.cpp',
)
cli_deps += trial_dep
