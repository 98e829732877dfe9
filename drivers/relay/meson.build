relay_lib = static_library('fanwire-relay',
  'keeper.cpp',
  'relay.cpp',
  'relay_history.cpp',
  'relay_upstreams.cpp',
  'reporter.cpp',
  'route.cpp',
  'scribe.cpp',
  dependencies: [gateway_dep, link_dep, fmt])
relay_dep = declare_dependency(link_with: relay_lib, dependencies: [gateway_dep, link_dep])
