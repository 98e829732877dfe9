gateway_lib = static_library('fanwire-gateway',
  'asks.cpp',
  'gateway.cpp',
  'loop.cpp',
  'options.cpp',
  'orders.cpp',
  'peer.cpp',
  'requests.cpp',
  'roll.cpp',
  'service.cpp',
  'shards.cpp',
  dependencies: [link_dep, fmt])
gateway_dep = declare_dependency(link_with: gateway_lib, dependencies: link_dep)
