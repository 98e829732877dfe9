project('fanwire', 'cpp',
  version: '0.1.0',
  meson_version: '>=1.0.0',
  default_options: ['cpp_std=c++20', 'buildtype=release', 'warning_level=3', 'werror=true'])

cxx = meson.get_compiler('cpp')
# Wider instructions are chosen at run time, so one build runs on any x86-64-v2 CPU.
add_project_arguments('-march=x86-64-v2', '-Wshadow', '-Wconversion', language: 'cpp')

# A subproject or a wheel has only the libraries, and does not need DPDK.
whole_project = not meson.is_subproject() and not get_option('wheel')

threads = dependency('threads')
fmt = dependency('fmt', include_type: 'system')
json = dependency('nlohmann_json', include_type: 'system')

subdir('engine')
subdir('drivers')
subdir('tools')
if whole_project and get_option('benchmarks')
  subdir('bench')
endif
if whole_project and get_option('tests')
  subdir('tests')
endif
