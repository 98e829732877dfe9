# An interpreter cannot load a sanitized module. The tests share the command's harness.
if get_option('b_sanitize') == 'none'
  test('python', python,
    args: ['-B', '-m', 'pytest', '-p', 'no:cacheprovider', '-v', '-rs', meson.current_source_dir()],
    env: {
      'FANWIRE_BINARY': fanwire_exe.full_path(),
      'PYTHONPATH': ':'.join([python_path, meson.project_source_root() / 'tests/cli']),
    },
    depends: [fanwire_exe, python_package],
    suite: 'python',
    timeout: 600)
endif
