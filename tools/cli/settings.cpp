#include "settings.hpp"

#include <absl/strings/match.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <span>

namespace fanwire::cli {
namespace {

using Values = std::span<const Setting>;

/// From the first of `places` that has any.
Values values_of(const std::string& name, std::initializer_list<const Settings*> places) {
  for (const Settings* place : places) {
    const auto found = place->find(name);
    if (found != place->end() && !found->second.empty()) return found->second;
  }
  return {};
}

/// No shell expands the ~ in a configuration file, or in --dir=~/streams.
std::string with_home(const Option& option, const std::string& text) {
  const auto takes = [&](const char* word) { return absl::StrContains(option.value_name, word); };
  const bool is_path = takes("DIR") || takes("FILE") || takes("SOURCE");
  if (!is_path || !(text == "~" || text.starts_with("~/"))) return text;
  const char* const home = std::getenv("HOME");
  if (home == nullptr || *home == '\0') throw UsageError("~ stands for $HOME, which is not set");
  return home + text.substr(1);
}

void take(const Option& option, Values values) {
  if (values.size() > 1 && !option.is_repeatable && !option.is_flag()) {
    throw UsageError(values.back().origin + " takes one value, but has several");
  }
  for (const Setting& value : values) {
    try {
      option.take(with_home(option, value.text));
    } catch (const std::runtime_error& error) {
      throw UsageError(fmt::format("{}: {}", value.origin, error.what()));
    }
  }
}

void apply_to_streams(const Options& options, const Option& stream, const Settings& given,
                      const ConfigFile& file) {
  const Values listed = values_of(stream.name, {&given, &file.settings});
  std::vector<Setting> names(listed.begin(), listed.end());
  std::map<std::string, const Settings*> tables;
  for (const auto& [name, table] : file.tables) {
    tables[name.text] = &table;
    if (std::ranges::count(listed, name.text, &Setting::text) == 0) names.push_back(name);
  }
  if (names.empty())
    throw UsageError(stream.name + " is required, as an argument or in --config FILE");

  const Settings no_table;
  for (const Setting& name : names) {
    const Settings* table = tables.contains(name.text) ? tables[name.text] : &no_table;
    for (const Option& option : options.all()) {
      if (option.scope == Scope::command) continue;
      const Values outside = values_of(option.name, {&given, &file.settings});
      const bool is_shared = option.scope == Scope::each_stream;
      // TOML's tables have no order, so none of them is the first.
      if (!is_shared && !outside.empty() && listed.empty() && names.size() > 1) {
        throw UsageError(outside.front().origin + " is one stream's; put it in that one's table");
      }
      take(option, is_shared || &name == &names.front()
                       ? values_of(option.name, {&given, table, &file.settings})
                       : values_of(option.name, {table}));
    }
    take(stream, {&name, 1});
  }
}

}  // namespace

void apply_settings(const Options& options, const Settings& given, const ConfigFile& file) {
  for (const Option& option : options.all()) {
    if (options.accepts_config_file() && option.name == Options::streams_name) {
      apply_to_streams(options, option, given, file);
    } else if (option.scope == Scope::command) {
      take(option, values_of(option.name, {&given, &file.settings}));
    }
  }
}

}  // namespace fanwire::cli
