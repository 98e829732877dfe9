# These build the project again, with the same flags and at the same depth, so that ccache has
# every object from this build. They take the objects of a subproject straight from it.
if get_option('b_sanitize') == 'none'
  test('packaging', python,
    args: ['-B', '-m', 'pytest', '-p', 'no:cacheprovider', '-v', '-rs', meson.current_source_dir()],
    env: {
      'FANWIRE_BINARY': fanwire_exe.full_path(),
      'PYTHONPATH': meson.project_source_root() / 'tests/cli',
    },
    depends: [archive, capi_lib, examples, fanwire_exe, python_package],
    suite: 'packaging',
    timeout: 3600)
endif
