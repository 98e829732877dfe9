remote_include = include_directories('include')
remote_dep = declare_dependency(include_directories: remote_include, dependencies: port_dep)
