scratch_dir_dep = declare_dependency(include_directories: 'support')

subdir('cli')
subdir('examples')
subdir('python')
subdir('packaging')
