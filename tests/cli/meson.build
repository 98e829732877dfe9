# Debian's own interpreter, since another on the PATH would not see Debian's pytest.
test('cli', find_program('/usr/bin/python3'),
  args: ['-B', '-m', 'pytest', '-p', 'no:cacheprovider', '-v', '-rs',
    '--numprocesses=3', '--dist=loadfile', meson.current_source_dir()],
  env: {'FANWIRE_BINARY': fanwire_exe.full_path()},
  depends: fanwire_exe,
  suite: 'cli',
  priority: 10,
  timeout: 1800)
