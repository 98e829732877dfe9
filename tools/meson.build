scratch_dir_dep = declare_dependency(include_directories: 'support')

subdir('cli')

# This folder stays off the include path, where the script `compare` would hide <compare>.
foreach example : ['publish', 'subscribe']
  executable('example-' + example, 'examples' / example + '.cpp',
    dependencies: engine_dep,
    implicit_include_directories: false)
endforeach

# A project of its own, which the tests build as such. This only gives clang-tidy its flags.
static_library('example-decoder-lint', 'examples/decoder/ticks.cpp',
  dependencies: feed_dep,
  implicit_include_directories: false,
  build_by_default: false)
