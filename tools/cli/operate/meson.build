cli_sources += files()
cli_deps += []
