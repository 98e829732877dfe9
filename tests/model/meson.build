test('model', find_program('/usr/bin/python3'),
  args: ['-B', '-m', 'pytest', '-p', 'no:cacheprovider', '-v', meson.current_source_dir()],
  suite: 'model',
  timeout: 600)
