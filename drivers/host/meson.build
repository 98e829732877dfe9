host_lib = static_library('fanwire-host',
  'config.cpp',
  'host.cpp',
  'placement.cpp',
  'port_input.cpp',
  'port_monitor.cpp',
  dependencies: [dpdk_port_dep, feed_dep, fmt, dependency('hwloc', include_type: 'system')])
host_dep = declare_dependency(link_with: host_lib, dependencies: [dpdk_port_dep, feed_dep])
