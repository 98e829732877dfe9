# Drivers include each other by folder, as in "port/port.hpp".
drivers_include = include_directories('.')

subdir('port')
subdir('feed')
subdir('out')
subdir('host')
