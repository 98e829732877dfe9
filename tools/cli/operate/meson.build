latency_histogram = files('latency_histogram.cpp')

# These only format and read files, and compile in half the time so.
operate_text = static_library('operate-text',
  'doctor.cpp',
  'doctor_checks.cpp',
  'doctor_machine.cpp',
  'top.cpp',
  'top_frame.cpp',
  'top_screen.cpp',
  include_directories: '..',
  dependencies: [cli_deps, metrics_dep, dependency('ncursesw', include_type: 'system')],
  override_options: ['optimization=0'])

cli_deps += declare_dependency(link_with: operate_text)
