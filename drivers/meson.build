# Drivers include each other by folder, as in "port/port.hpp".
drivers_include = include_directories('.')

subdir('port')
subdir('feed')
subdir('out')
subdir('link')
subdir('gateway')
subdir('remote')
subdir('relay')
subdir('cascade')
subdir('metrics')
subdir('host')
subdir('capi')
