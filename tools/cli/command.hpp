// What each command of `fanwire` implements.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string_view>

#include "options.hpp"

namespace fanwire::cli {

enum class Exit : std::uint8_t {
  done = 0,
  failed = 1,
  usage = 2,
  incomplete = 3,  ///< Finished, but messages are missing or differ, and standard error names them.
};

class Command {
 public:
  virtual ~Command() = default;

  /// Binds options to the command's members. It runs at every start, so it does nothing else.
  virtual void declare(Options& options) = 0;

  /// `dir` holds one folder per stream. A UsageError or BackwardsRange gives Exit::usage; any other
  /// exception gives Exit::failed. Either is reported as one line.
  virtual Exit run(const std::filesystem::path& dir) = 0;
};

struct CommandEntry {
  std::string_view name;
  std::string_view summary;
  std::unique_ptr<Command> command;
};

}  // namespace fanwire::cli
