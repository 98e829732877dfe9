wants_python = get_option('wheel') ? true : get_option('python').disable_auto_if(not whole_project)
python = import('python').find_installation(pure: false, required: wants_python, disabler: true)
pybind11 = dependency('pybind11', include_type: 'system', required: wants_python, disabler: true)
python_headers = python.dependency(include_type: 'system', required: wants_python, disabler: true)

python_core = static_library('fanwire-python',
  'native/batch.cpp',
  'native/collector.cpp',
  'native/message.cpp',
  'native/offer.cpp',
  'native/outlets.cpp',
  'native/records.cpp',
  gnu_symbol_visibility: 'hidden',
  dependencies: [port_dep, python_headers, pybind11],
  build_by_default: false)

subdir('fanwire')
