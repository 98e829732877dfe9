#include "config_file.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <fmt/core.h>
#include <toml++/toml.h>

#include "escape.hpp"
#include "line_reader.hpp"

namespace fanwire::cli {
namespace {

toml::table parse(const std::filesystem::path& path) {
  constexpr std::size_t file_bytes_max = std::size_t{1} << 20;
  LineReader reader(path, file_bytes_max);
  std::string text;
  reader.for_each([&](std::string_view line) {
    text.append(line).push_back('\n');
    if (text.size() > file_bytes_max) throw UsageError(path.string() + " is larger than 1 MiB");
  });
  try {
    return toml::parse(text);
  } catch (const toml::parse_error& error) {
    throw UsageError(fmt::format("{}, line {}: {}", path.string(), error.source().begin.line,
                                 error.description()));
  }
}

Setting to_setting(const toml::node& node, const std::string& origin) {
  if (const auto* text = node.as_string()) return {text->get(), origin};
  if (const auto* number = node.as_integer()) return {fmt::format("{}", number->get()), origin};
  if (const auto* real = node.as_floating_point()) return {fmt::format("{}", real->get()), origin};
  if (const auto* truth = node.as_boolean()) return {fmt::format("{}", truth->get()), origin};
  throw UsageError(origin + " must be a string, a number or a boolean");
}

}  // namespace

Settings read_config_file(const std::filesystem::path& path, const Options& options) {
  std::map<std::string, std::string> names;  // By key.
  for (const Option& option : options.all()) {
    names[absl::AsciiStrToLower(option.name.substr(option.name.find_first_not_of('-')))] =
        option.name;
  }

  Settings settings;
  for (const auto& [key, node] : parse(path)) {
    const std::string origin =
        fmt::format("{}, line {}: {}", path.string(), key.source().begin.line, quote(key.str()));
    const auto name = names.find(std::string(key.str()));
    if (name == names.end()) {
      const auto append_key = [](std::string* out, const auto& entry) { *out += entry.first; };
      throw UsageError(
          fmt::format("{} is not one of {}", origin, absl::StrJoin(names, ", ", append_key)));
    }
    std::vector<Setting>& values = settings[name->second];
    if (const toml::array* array = node.as_array()) {
      for (const toml::node& item : *array) values.push_back(to_setting(item, origin));
    } else {
      values.push_back(to_setting(node, origin));
    }
  }
  return settings;
}

}  // namespace fanwire::cli
