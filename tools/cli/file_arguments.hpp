// What the commands that read feed files have in common.
#pragma once

#include <filesystem>
#include <span>
#include <string>

namespace fanwire::cli {

// These throw UsageError.

/// Refuses to create a stream named like a file that is here but not among `inputs`. In
/// `import *.gz` or `serve s --feed *.gz`, that file would silently be left out.
void refuse_file_as_stream(const std::string& stream, const std::filesystem::path& dir,
                           std::span<const std::filesystem::path> inputs);

/// Refuses a --date or a --filter that applies to none of `files`. Each is empty if not given.
void refuse_unused(const std::string& date, const std::string& filter,
                   std::span<const std::filesystem::path> files);

[[nodiscard]] std::string parse_date(std::string_view text);

}  // namespace fanwire::cli
