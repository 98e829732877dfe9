cli_text_sources += files('frame.cpp', 'screen.cpp', 'top.cpp')
cli_deps += [dependency('ncursesw', include_type: 'system'), metrics_dep]
