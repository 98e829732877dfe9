# Everything that needs no DPDK. A program links only the parts that it uses.
meson.override_dependency('fanwire', declare_dependency(dependencies: [remote_dep, discovery_dep]))
if dpdk_dep.found()
  meson.override_dependency('fanwire-dpdk', dpdk_port_dep)
endif

if whole_project
  subdir('libraries')
  subdir('service')
endif
