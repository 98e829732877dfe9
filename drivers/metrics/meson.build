prometheus_core = dependency('prometheus-cpp-core', include_type: 'system')

metrics_lib = static_library('fanwire-metrics',
  'accept_pause.cpp',
  'catalog.cpp',
  'exposition.cpp',
  'server.cpp',
  'watcher.cpp',
  dependencies: [port_dep, fmt, prometheus_core,
    dependency('prometheus-cpp-pull', include_type: 'system'), cxx.find_library('civetweb-cpp')])
metrics_dep = declare_dependency(link_with: metrics_lib, dependencies: port_dep)

install_data('alerts.yml', install_dir: get_option('datadir') / 'fanwire')
