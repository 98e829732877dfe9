scratch_dir_dep = declare_dependency(include_directories: 'support')

if whole_project
  subdir('cli')
  subdir('examples')
endif
subdir('python')
subdir('packaging')
