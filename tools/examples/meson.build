foreach example : ['publish', 'subscribe']
  executable('example-' + example, example + '.cpp', dependencies: engine_dep)
endforeach

# A project of its own, which the tests build as such. This only gives clang-tidy its flags.
static_library('example-decoder-lint', 'decoder/ticks.cpp',
  dependencies: feed_dep,
  build_by_default: false)
