link_dep = declare_dependency(dependencies: port_dep)
