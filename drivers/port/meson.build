pcap = dependency('libpcap', include_type: 'system')
zlib = dependency('zlib', include_type: 'system')
zstd = dependency('libzstd', include_type: 'system')

port_lib = static_library('fanwire-port',
  'arp.cpp',
  'byte_source.cpp',
  'capture_port.cpp',
  'direct_line.cpp',
  'endpoint.cpp',
  'ferry.cpp',
  'frame.cpp',
  'frame_filter.cpp',
  'igmp.cpp',
  'input_file.cpp',
  'interfaces.cpp',
  'ip_host.cpp',
  'lent_port.cpp',
  'network.cpp',
  'nic_clock.cpp',
  'read_ahead.cpp',
  'resolve.cpp',
  'simulated_port.cpp',
  'socket_bursts.cpp',
  'socket_network.cpp',
  'socket_port.cpp',
  'worker.cpp',
  include_directories: drivers_include,
  dependencies: [engine_dep, fmt, pcap, zlib, zstd])
port_dep = declare_dependency(link_with: port_lib, include_directories: drivers_include,
  dependencies: engine_dep)

# For code that calls DPDK itself. Drivers are plug-ins, but for the one whose function we call.
dpdk_dep = declare_dependency(dependencies: [
  dependency('libdpdk', include_type: 'system', required: whole_project, disabler: true),
  cxx.find_library('rte_net_ring', required: whole_project, disabler: true)])

dpdk_port_lib = static_library('fanwire-dpdk-port',
  'dpdk_device.cpp',
  'dpdk_link.cpp',
  'dpdk_network.cpp',
  'dpdk_port.cpp',
  'dpdk_runtime.cpp',
  'dpdk_transmitter.cpp',
  cpp_args: '-DALLOW_EXPERIMENTAL_API',  # For rte_eth_read_clock.
  dependencies: [port_dep, dpdk_dep, fmt])
dpdk_port_dep = declare_dependency(link_with: dpdk_port_lib, dependencies: port_dep)
