cli_sources = files(
  'audit.cpp',
  'comparison.cpp',
  'config_file.cpp',
  'credentials_file.cpp',
  'cursor_keeper.cpp',
  'cursors.cpp',
  'escape.cpp',
  'feed_place.cpp',
  'feed_text.cpp',
  'file_arguments.cpp',
  'hosting.cpp',
  'import.cpp',
  'import_progress.cpp',
  'key_list.cpp',
  'keygen.cpp',
  'line_reader.cpp',
  'main.cpp',
  'message_writer.cpp',
  'nearest.cpp',
  'options.cpp',
  'output.cpp',
  'positions.cpp',
  'process.cpp',
  'pub.cpp',
  'range.cpp',
  'remote_arguments.cpp',
  'selection.cpp',
  'serve.cpp',
  'settings.cpp',
  'stat.cpp',
  'sub.cpp',
  'sub_start.cpp',
  'values.cpp',
  'verify.cpp',
)
cli_deps = [
  dependency('absl_strings', include_type: 'system'),
  dependency('absl_time', include_type: 'system'),
  dependency('edlib-1', include_type: 'system'),
  dependency('libcrypto', include_type: 'system'),
  dependency('libsystemd', include_type: 'system'),
  dependency('tomlplusplus', include_type: 'system'),
  engine_dep,
  feed_dep,
  fmt,
  host_dep,
  json,
  link_dep,
  route_dep,
  scratch_dir_dep,
]
cli_text_sources = []
subdir('cascade')
subdir('demo')
subdir('doctor')
subdir('latency')
subdir('top')

# These only format and read files, and compile in half the time so.
cli_text = static_library('cli-text', cli_text_sources,
  dependencies: cli_deps,
  override_options: ['optimization=0'])

# Optimising CLI11 would triple the time that it takes to compile, and it runs once.
command_line = static_library('command_line', 'command_line.cpp',
  cpp_args: '-DFANWIRE_VERSION="@0@"'.format(meson.project_version()),
  dependencies: [dependency('CLI11', include_type: 'system'), engine_dep, fmt],
  override_options: ['optimization=0', 'debug=false'])

fanwire_exe = executable('fanwire', cli_sources,
  dependencies: cli_deps,
  link_with: [cli_text, command_line],
  install: true)

# Meson builds a target in the folder that declares it, and users run build/fanwire.
run_command('ln', '-sfn', 'tools/cli/fanwire', meson.project_build_root() / 'fanwire', check: true)
alias_target('fanwire', fanwire_exe)
