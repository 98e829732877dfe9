port_lib = static_library('fanwire-port',
  'endpoint.cpp',
  'frame.cpp',
  include_directories: drivers_include,
  dependencies: [engine_dep, fmt])
port_dep = declare_dependency(link_with: port_lib, include_directories: drivers_include,
  dependencies: engine_dep)

# DPDK's own flags would override -march, so only its include paths and libraries are taken.
dpdk = dependency('libdpdk', include_type: 'system')
dpdk_dep = declare_dependency(
  compile_args: ['-isystem', dpdk.get_variable('includedir') / 'dpdk'],
  dependencies: [dpdk.partial_dependency(link_args: true), cxx.find_library('rte_net_ring')])
dpdk_port_dep = declare_dependency(dependencies: [port_dep, dpdk_dep])
