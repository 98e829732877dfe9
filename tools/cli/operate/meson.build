latency_histogram = files('latency_histogram.cpp')

# These only format and read files, and compile in half the time so.
operate_text = static_library('operate-text',
  'doctor.cpp',
  'doctor_checks.cpp',
  'doctor_machine.cpp',
  'latency.cpp',
  'latency_plot.cpp',
  'latency_report.cpp',
  'top.cpp',
  'top_frame.cpp',
  'top_screen.cpp',
  include_directories: '..',
  dependencies: [cli_deps, metrics_dep, dependency('ncursesw', include_type: 'system')],
  override_options: ['optimization=0'])

cli_sources += latency_histogram + files(
  'latency_link.cpp',
  'latency_local.cpp',
  'latency_traffic.cpp',
)
cli_deps += [declare_dependency(link_with: operate_text), gateway_dep, remote_dep]
