// A spreadsheet's quoting of a cell.
#pragma once

#include <absl/strings/str_replace.h>

#include <string>
#include <string_view>

namespace fanwire::cli {

/// In double quotes, with each one inside doubled.
[[nodiscard]] inline bool is_quoted(std::string_view cell) noexcept {
  if (cell.size() < 2 || !cell.starts_with('"') || !cell.ends_with('"')) return false;
  const std::string_view inside = cell.substr(1, cell.size() - 2);
  for (std::size_t at = 0; (at = inside.find('"', at)) != std::string_view::npos; at += 2) {
    if (!inside.substr(at).starts_with(R"("")")) return false;
  }
  return true;
}

/// Any other cell stays as it is.
[[nodiscard]] inline std::string unquote(std::string_view cell) {
  if (!is_quoted(cell)) return std::string(cell);
  return absl::StrReplaceAll({cell.data() + 1, cell.size() - 2}, {{R"("")", R"(")"}});
}

}  // namespace fanwire::cli
