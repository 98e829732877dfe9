# Drivers include each other by folder, as in "port/port.hpp", and the engine's "base/".
drivers_include = include_directories('.', '../engine')

subdir('port')
subdir('feed')
subdir('link')
subdir('gateway')
subdir('remote')
subdir('relay')
subdir('cascade')
if whole_project
  subdir('out')
  subdir('metrics')
  subdir('host')
endif
subdir('capi')
