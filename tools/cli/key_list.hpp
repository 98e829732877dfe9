#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace fanwire::cli {

/// Throws UsageError if `text` is too long for a key or a prefix.
[[nodiscard]] std::string parse_key(std::string_view text);

/// Reads one key a line, as an editor or a spreadsheet saves a column: blanks around a key, empty
/// rows and empty cells are dropped, and a key may stand in double quotes. Throws Error for a list
/// with no keys, or with a row of several.
[[nodiscard]] std::vector<std::string> read_key_list(const std::filesystem::path& path);

}  // namespace fanwire::cli
