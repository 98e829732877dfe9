#pragma once

#include "config_file.hpp"

namespace fanwire::cli {

/// Hands each option its values: those `given` on the command line, or else the file's, where a
/// stream's table comes before the rest. Throws UsageError.
void apply_settings(const Options& options, const Settings& given, const ConfigFile& file);

}  // namespace fanwire::cli
