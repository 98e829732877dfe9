remote_include = include_directories('include')

remote_lib = static_library('fanwire-remote',
  'connect.cpp',
  'line.cpp',
  'line_health.cpp',
  'narrator.cpp',
  'question.cpp',
  'search.cpp',
  'switchboard.cpp',
  include_directories: remote_include,
  dependencies: [link_dep, fmt])
remote_dep = declare_dependency(link_with: remote_lib, include_directories: remote_include,
  dependencies: port_dep)
