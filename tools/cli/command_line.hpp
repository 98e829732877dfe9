#pragma once

#include <optional>
#include <span>

#include "command.hpp"

namespace fanwire::cli {

struct Invocation {
  Command* command = nullptr;  ///< With its options filled in.
  std::filesystem::path dir;
};

/// Empty if help or the version was asked for, and has been printed. Throws UsageError.
[[nodiscard]] std::optional<Invocation> parse_command_line(std::span<char* const> arguments,
                                                           std::span<const CommandEntry> commands);

}  // namespace fanwire::cli
