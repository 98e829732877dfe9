add_languages('c', native: false)

examples = []
foreach source, library : {
  'publish.cpp': engine_dep,
  'subscribe.cpp': engine_dep,
  'top_of_book.cpp': engine_dep,
  'feed_handler.cpp': feed_dep,
  'epoll_consumer.c': capi_dep,
}
  examples += executable('example-' + source.split('.')[0], source,
    dependencies: library,
    override_options: 'c_std=c99')
endforeach

install_subdir('.', install_dir: get_option('datadir') / 'doc/fanwire/examples',
  strip_directory: true,
  exclude_files: 'meson.build',
  exclude_directories: '__pycache__')

# A project of its own, which the tests build as such. This only gives clang-tidy its flags.
static_library('example-decoder-lint', 'decoder/ticks.cpp',
  dependencies: feed_dep,
  build_by_default: false)
