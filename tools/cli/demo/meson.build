cli_sources += files('demo.cpp', 'pass.cpp', 'recording.cpp', 'subscribers.cpp', 'tally.cpp')
