# Python uses it too.
route_lib = static_library('fanwire-route', 'route.cpp', dependencies: [remote_dep, discovery_dep])
route_dep = declare_dependency(link_with: route_lib, dependencies: [remote_dep, discovery_dep])

if not get_option('wheel')
  capi_include = include_directories('include')
  capi_lib = shared_library('fanwire-c', 'boundary.cpp', 'claiming.cpp', 'publishing.cpp',
    'subscribing.cpp',
    cpp_args: ['-DFANWIRE_VERSION="@0@"'.format(meson.project_version()),
      '-fno-semantic-interposition'],
    include_directories: capi_include,
    dependencies: route_dep,
    link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map',
    link_depends: 'exports.map',
    version: meson.project_version(),
    soversion: 0,
    install: true)
  capi_dep = declare_dependency(include_directories: capi_include, link_with: capi_lib)
  meson.override_dependency('fanwire-c', capi_dep)
endif
