feed_lib = static_library('fanwire-feed',
  'calendar.cpp',
  'describe.cpp',
  'synthetic_itch.cpp',
  dependencies: [
    port_dep,
    fmt,
    dependency('absl_time', include_type: 'system'),
    dependency('libxxhash', include_type: 'system'),
  ])
feed_dep = declare_dependency(link_with: feed_lib, dependencies: port_dep)
