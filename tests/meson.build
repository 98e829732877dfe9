gtest = dependency('gtest_main', include_type: 'system')
gmock = dependency('gmock', include_type: 'system')
test_dep = declare_dependency(include_directories: '.',
  dependencies: [gtest, gmock, fmt, scratch_dir_dep])
test_env = {'FANWIRE_DATA': meson.project_source_root() / '..' / 'shared' / 'data'}

subdir('engine')
subdir('drivers/port')
subdir('drivers/feed')
subdir('drivers/out')
subdir('drivers/host')
subdir('cli')
subdir('fuzz')
subdir('model')
if get_option('benchmarks')
  subdir('bench')
endif
