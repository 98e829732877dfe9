package_files = files(
  '__init__.py',
  '_batch.py',
  '_events.py',
  '_forking.py',
  '_native.pyi',
  '_positions.py',
  '_publishing.py',
  '_streams.py',
  '_subscribing.py',
  'py.typed',
)

# Under /usr/local, Meson picks a folder in which Debian's interpreter does not look.
package_dir = 'fanwire'
if whole_project and not is_disabler(python)
  site = run_command(python, '-c', 'import sysconfig; print(sysconfig.get_path("platlib"))',
    check: true).stdout().strip()
  if site.startswith(get_option('prefix') / 'lib')
    package_dir = site / 'fanwire'
  endif
endif
python.install_sources(package_files, subdir: package_dir)

# More optimisation would only lengthen its compilation: the loops that matter are in python_core.
python_module = python.extension_module('_native', '../native/module.cpp',
  cpp_args: '-DFANWIRE_VERSION="@0@"'.format(meson.project_version()),
  dependencies: [python_headers, pybind11, feed_dep, route_dep],
  link_with: python_core,
  link_args: '-Wl,--exclude-libs,ALL',
  override_options: ['optimization=1'],
  subdir: package_dir,
  install: true)

# With these, PYTHONPATH=build/tools/python finds the whole package.
python_package = [python_module]
foreach file : package_files
  python_package += import('fs').copyfile(file)
endforeach
python_path = meson.project_build_root() / 'tools/python'
alias_target('python', python_package)
