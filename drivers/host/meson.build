host_deps = [cascade_dep, dpdk_port_dep, feed_dep, gateway_dep, metrics_dep, out_dep, relay_dep]
host_lib = static_library('fanwire-host',
  'addresses.cpp',
  'cascade_plane.cpp',
  'config.cpp',
  'describe.cpp',
  'host.cpp',
  'hosted_relay.cpp',
  'hosted_stream.cpp',
  'output_options.cpp',
  'placement.cpp',
  'port_input.cpp',
  'port_monitor.cpp',
  'stream_ports.cpp',
  dependencies: host_deps + [fmt])
host_dep = declare_dependency(link_with: host_lib, dependencies: host_deps)
