# Debian's own interpreter, since another on the PATH would not see Debian's pytest.
test('soak', find_program('/usr/bin/python3'),
  args: ['-B', '-m', 'pytest', '-p', 'no:cacheprovider', '-v', '-rs', meson.current_source_dir()],
  env: {'FANWIRE_BINARY': fanwire_exe.full_path()},
  depends: fanwire_exe,
  suite: 'soak',
  is_parallel: false,
  timeout: 600)
