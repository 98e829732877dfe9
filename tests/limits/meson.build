crowd = executable('crowd', 'crowd.cpp', dependencies: engine_dep, override_options: 'optimization=0')

# A sanitizer's own address space is beyond any cap. The tests share the command's harness.
if get_option('b_sanitize') == 'none'
  test('limits', find_program('/usr/bin/python3'),
    args: ['-B', '-m', 'pytest', '-p', 'no:cacheprovider', '-v', '-rs', '--numprocesses=2',
      meson.current_source_dir()],
    env: {
      'FANWIRE_BINARY': fanwire_exe.full_path(),
      'FANWIRE_CROWD': crowd.full_path(),
      'PYTHONPATH': meson.project_source_root() / 'tests/cli',
    },
    depends: [fanwire_exe, crowd],
    suite: 'limits',
    is_parallel: false,  # It takes so much memory and disk that tests beside it would starve.
    timeout: 900)
endif
