cli_text_sources += files('checks.cpp', 'doctor.cpp', 'machine.cpp')
