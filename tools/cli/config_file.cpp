#include "config_file.hpp"

#include <absl/strings/ascii.h>
#include <fmt/core.h>
#include <toml++/toml.h>

#include <algorithm>

#include "escape.hpp"
#include "line_reader.hpp"
#include "nearest.hpp"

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
  // The parser bounds the nesting of brackets, but recurses for each part of a dotted key.
  constexpr std::ptrdiff_t dots_max = 16'384;
  if (std::ranges::count(text, '.') > dots_max) {
    throw UsageError(
        fmt::format("{} holds more than the limit of {} dots", path.string(), dots_max));
  }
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
  if (const auto* date = node.as_date()) {
    const toml::date day = date->get();
    return {fmt::format("{:04}-{:02}-{:02}", day.year, day.month, day.day), origin};
  }
  throw UsageError(origin + " must be a string, a number, a boolean or a date");
}

class Reader {
 public:
  Reader(const std::filesystem::path& path, const Options& options) : path_(path) {
    for (const Option& option : options.all()) {
      by_key_[absl::AsciiStrToLower(option.name.substr(option.name.find_first_not_of('-')))] =
          &option;
    }
  }

  [[nodiscard]] ConfigFile read() const {
    ConfigFile file;
    for (const auto& [key, node] : parse(path_)) {
      const Option& option = option_of(key);
      if (option.name != Options::streams_name || !node.is_table()) {
        file.settings[option.name] = values_of(key, node);
        continue;
      }
      for (const auto& [name, table] : *node.as_table()) {
        file.tables.emplace_back(Setting{std::string(name.str()), origin_of(name)},
                                 read_stream(name, table));
      }
    }
    return file;
  }

 private:
  [[nodiscard]] Settings read_stream(const toml::key& name, const toml::node& table) const {
    if (!table.is_table()) throw UsageError(origin_of(name) + std::string(table_advice));
    Settings settings;
    for (const auto& [key, node] : *table.as_table()) {
      if (node.is_table()) {
        throw UsageError(fmt::format(R"({} is a table within a stream's; a name with a dot is )"
                                     R"(written [stream."{}.{}"])",
                                     origin_of(key), escape(name.str()), escape(key.str())));
      }
      const Option& option = option_of(key);
      if (option.scope == Scope::command) {
        throw UsageError(origin_of(key) + " is the whole engine's; put it above the first table");
      }
      settings[option.name] = values_of(key, node);
    }
    return settings;
  }

  [[nodiscard]] std::vector<Setting> values_of(const toml::key& key, const toml::node& node) const {
    const std::string origin = origin_of(key);
    if (node.is_table() || node.is_array_of_tables()) {
      throw UsageError(origin + std::string(table_advice));
    }
    if (!node.is_array()) return {to_setting(node, origin)};
    std::vector<Setting> values;
    for (const toml::node& item : *node.as_array()) values.push_back(to_setting(item, origin));
    return values;
  }

  [[nodiscard]] const Option& option_of(const toml::key& key) const {
    const auto found = by_key_.find(key.str());
    if (found != by_key_.end()) return *found->second;
    std::vector<std::string> keys;
    keys.reserve(by_key_.size());
    for (const auto& [known, option] : by_key_) keys.push_back(known);
    throw UsageError(
        fmt::format("{} is not a known key; {}", origin_of(key), suggestion(key.str(), keys)));
  }

  [[nodiscard]] std::string origin_of(const toml::key& key) const {
    return fmt::format("{}, line {}: {}", path_.string(), key.source().begin.line,
                       quote(key.str()));
  }

  static constexpr std::string_view table_advice =
      " is out of place: the only tables are [stream.NAME], one for each stream";

  const std::filesystem::path& path_;
  std::map<std::string, const Option*, std::less<>> by_key_;
};

}  // namespace

ConfigFile read_config_file(const std::filesystem::path& path, const Options& options) {
  return Reader(path, options).read();
}

}  // namespace fanwire::cli
