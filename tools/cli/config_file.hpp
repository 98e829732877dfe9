#pragma once

#include <filesystem>
#include <map>

#include "options.hpp"

namespace fanwire::cli {

/// One value of an option.
struct Setting {
  std::string text;
  std::string origin;  ///< Where it stood, for errors.
};

/// By Option::name.
using Settings = std::map<std::string, std::vector<Setting>>;

struct ConfigFile {
  Settings settings;  ///< Those outside the tables.
  /// Each [stream.NAME], by its name.
  std::vector<std::pair<Setting, Settings>> tables;
};

/// Reads values for `options` from TOML. A key that is none of them is a UsageError.
[[nodiscard]] ConfigFile read_config_file(const std::filesystem::path& path,
                                          const Options& options);

}  // namespace fanwire::cli
