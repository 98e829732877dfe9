#include "key_list.hpp"

#include <fmt/core.h>

#include "cell.hpp"
#include "escape.hpp"
#include "fanwire/types.hpp"
#include "line_reader.hpp"
#include "options.hpp"

namespace fanwire::cli {
namespace {

/// Text pasted from the web brings no-break spaces.
std::string_view trim(std::string_view text) {
  for (std::size_t before = 0; before != text.size();) {
    before = text.size();
    for (const std::string_view blank : {" ", "\u00a0"}) {
      if (text.starts_with(blank)) text.remove_prefix(blank.size());
      if (text.ends_with(blank)) text.remove_suffix(blank.size());
    }
  }
  return text;
}

/// The row's one cell that is not empty, if it has one.
std::string parse_row(std::string_view row) {
  if (row.find('\0') != std::string_view::npos) throw UsageError(std::string(nul_in_key));
  std::string key;
  bool quoted = false;
  for (std::size_t start = 0, end = 0; end <= row.size(); ++end) {
    if (end < row.size()) {
      if (row[end] == '"') quoted = !quoted;
      if (quoted || (row[end] != '\t' && row[end] != ',' && row[end] != ';')) continue;
    }
    std::string cell = unquote(trim(row.substr(start, end - start)));
    start = end + 1;
    if (cell.empty()) continue;
    if (!key.empty()) {
      throw UsageError(fmt::format(
          "{} has several cells; give one key a line, in double quotes if it holds a separator",
          quote(row)));
    }
    key = std::move(cell);
  }
  if (quoted) throw UsageError(fmt::format("{} has an unpaired double quote", quote(row)));
  return parse_key(key);
}

}  // namespace

std::string parse_key(std::string_view text) {
  if (text.size() > key_bytes_max) {
    throw UsageError(fmt::format("{} has {} bytes, and a key has at most {}", quote(text),
                                 text.size(), key_bytes_max));
  }
  return std::string(text);
}

std::vector<std::string> read_key_list(const std::filesystem::path& path) {
  constexpr std::size_t line_bytes_max = std::size_t{1} << 20;
  constexpr std::size_t file_bytes_max = std::size_t{256} << 20;  // All that an engine takes.
  LineReader reader(path, line_bytes_max);
  std::vector<std::string> keys;
  std::size_t bytes = 0;
  reader.for_each([&](std::string_view line) {
    bytes += line.size() + 1;
    if (bytes > file_bytes_max) reader.refuse("the list is larger than the limit of 256 MiB");
    try {
      if (std::string key = parse_row(line); !key.empty()) keys.push_back(std::move(key));
    } catch (const UsageError& error) {
      reader.refuse(error.what());
    }
    if (keys.size() > keys_max) reader.refuse(fmt::format("more than {} keys", keys_max));
  });
  if (keys.empty()) throw Error(fmt::format("{} holds no keys", reader.name()));
  return keys;
}

}  // namespace fanwire::cli
