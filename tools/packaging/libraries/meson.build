root = meson.project_source_root()
include = get_option('includedir')

foreach folder : ['engine', 'drivers/remote', 'drivers/capi']
  install_subdir(root / folder / 'include/fanwire', install_dir: include)
endforeach

# Drivers include each other by folder. docs/feeds.md and docs/cascade.md describe these.
foreach folder, names : {
  'cascade': ['etcd_options', 'finder'],
  'feed': ['decoder', 'describe', 'feed_handler', 'feed_inputs', 'feed_options', 'file_source',
    'layouts', 'mold', 'notes', 'packet', 'soup', 'soup_source', 'synthetic_itch', 'wire',
    'wire_session'],
  'port': ['byte_order', 'endpoint', 'network', 'port', 'simulated_port'],
}
  foreach name : names
    install_headers(root / 'drivers' / folder / name + '.hpp', subdir: 'fanwire/drivers' / folder)
  endforeach
endforeach

# The C++ API has inline parts and no stable ABI, so it is static. Meson puts the objects of every
# library that an installed archive depends on into it.
archive = static_library('fanwire', dependencies: [feed_dep, route_dep], install: true)
dpdk_archive = static_library('fanwire-dpdk',
  objects: dpdk_port_lib.extract_all_objects(recursive: false),
  install: true)

pkgconfig = import('pkgconfig')
pkgconfig.generate(archive,
  description: 'The C++ API of the fanwire fan-out engine',
  extra_cflags: '-msse4.2')
pkgconfig.generate(name: 'fanwire-feed',
  description: 'Feed handlers and ports for fanwire, on kernel sockets',
  requires: archive,
  subdirs: 'fanwire/drivers')
pkgconfig.generate(name: 'fanwire-dpdk',
  description: 'Ports on DPDK for fanwire',
  requires: ['fanwire-feed', 'libdpdk'],
  libraries: [dpdk_archive, '-lrte_net_ring'])
# By name, since a shared library's own dependencies are not its users'.
pkgconfig.generate(name: 'fanwire-c',
  description: 'The C API of the fanwire fan-out engine',
  libraries: ['-L${libdir}', '-lfanwire-c'])

cmake_dir = get_option('libdir') / 'cmake/fanwire'
install_data('fanwireConfig.cmake', install_dir: cmake_dir)
configure_file(input: 'fanwireConfigVersion.cmake.in', output: 'fanwireConfigVersion.cmake',
  configuration: {'version': meson.project_version()},
  install_dir: cmake_dir)
