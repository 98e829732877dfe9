// The only file that includes CLI11, which is slow to compile.
#include "command_line.hpp"

#include <fmt/core.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>

#include "escape.hpp"
#include "fanwire/types.hpp"
#include "nearest.hpp"
#include "output.hpp"
#include "settings.hpp"

namespace fanwire::cli {
namespace {

CLI::Option* declare(CLI::App& app, const Option& option) {
  if (option.is_flag()) return app.add_flag(option.name)->description(option.help);
  CLI::Option* declared = app.add_option(option.name)->description(option.help);
  declared->type_name(option.value_name);
  if (option.is_repeatable) {
    declared->take_all();
    // A named option takes one value each time, or it would swallow the stream's name.
    if (option.is_positional()) declared->expected(1, -1)->allow_extra_args();
  }
  return declared;
}

/// One command's options, as CLI11 knows them.
class Subcommand {
 public:
  Subcommand(CLI::App& parent, const CommandEntry& entry)
      : command_(entry.command.get()),
        app_(parent.add_subcommand(std::string(entry.name), std::string(entry.summary))) {
    command_->declare(options_);
    options_.set_scope(Scope::command);
    options_.add(
        "--dir DIR", [this](std::string_view text) { set_dir(text); }, dir_help);
    for (const Option& option : options_.all()) {
      declare(*app_, option)->required(option.is_required);
    }
    if (options_.accepts_config_file()) {
      app_->add_option("--config")->description("Read options from TOML")->type_name("FILE");
    }
  }
  Subcommand(const Subcommand&) = delete;
  Subcommand& operator=(const Subcommand&) = delete;

  [[nodiscard]] bool chosen() const { return app_->parsed(); }

  Invocation apply() {
    ConfigFile file;
    if (const auto path = given("--config"); !path.empty()) {
      file = read_config_file(path.front().text, options_);
    }
    Settings settings;
    for (const Option& option : options_.all()) settings[option.name] = given(option.name);
    apply_settings(options_, settings, file);
    return {command_, dir_.empty() ? default_dir() : dir_};
  }

  static constexpr const char* dir_help =
      "Where streams are kept (default: $FANWIRE_DIR, or ~/.local/state/fanwire)";

 private:
  /// What stands for an option before the command, then after it.
  [[nodiscard]] std::vector<Setting> given(const std::string& name) const {
    std::vector<Setting> values;
    for (const CLI::App* app : {app_->get_parent(), app_}) {
      if (const CLI::Option* option = app->get_option_no_throw(name)) {
        for (const std::string& text : option->results()) values.push_back({text, name});
      }
    }
    return values;
  }

  void set_dir(std::string_view text) {
    // An unset shell variable must not select the default folder.
    if (text.empty()) throw UsageError("the folder's name is empty");
    dir_ = text;
  }

  Command* command_;
  CLI::App* app_;
  Options options_;
  std::filesystem::path dir_;
};

/// Throws UsageError if parsing has left over what looks like a command or an option.
void refuse_misspelt(const CLI::App& app) {
  const std::vector<CLI::App*> chosen = app.get_subcommands();
  for (const std::string& argument : app.remaining(true)) {
    const bool is_option = argument.starts_with('-') && argument != "--";
    if (!is_option && !chosen.empty()) continue;
    std::vector<std::string> names;
    if (is_option) {
      for (const CLI::Option* option : (chosen.empty() ? app : *chosen.front()).get_options({})) {
        if (option->nonpositional()) names.push_back(option->get_name());
      }
    } else {
      for (const CLI::App* command : app.get_subcommands({})) names.push_back(command->get_name());
    }
    const std::string typed = argument.substr(0, argument.find('='));
    if (std::ranges::count(names, typed) != 0) {
      throw UsageError(fmt::format("{} must come after the command", typed));
    }
    throw UsageError(fmt::format("{} is not a known {}; {}", quote(typed),
                                 is_option ? "option" : "command", suggestion(typed, names)));
  }
}

}  // namespace

std::optional<Invocation> parse_command_line(std::span<char* const> arguments,
                                             std::span<const CommandEntry> commands) {
  CLI::App app("Sequences, journals and fans out keyed messages at low latency.", "fanwire");
  app.set_version_flag("--version", "fanwire " FANWIRE_VERSION);
  app.add_option("--dir")->description(Subcommand::dir_help)->type_name("DIR");
  app.require_subcommand(0, 1);
  std::deque<Subcommand> subcommands;
  // Declaring every command's options takes milliseconds, which the usual case need not spend.
  const auto named =
      std::ranges::find(commands, arguments.size() > 1 ? arguments[1] : "", &CommandEntry::name);
  if (named != commands.end()) commands = {named, 1};
  for (const CommandEntry& entry : commands) subcommands.emplace_back(app, entry);

  std::vector<const char*> words(arguments.begin(), arguments.end());
  if (words.size() > 1 && std::string_view(words[1]) == "help") {
    words.erase(words.begin() + 1);
    words.push_back("--help");
  }
  try {
    app.parse(static_cast<int>(words.size()), words.data());
  } catch (const CLI::Success& request) {
    std::ostringstream text;
    app.exit(request, text);
    print(text.str());
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    refuse_misspelt(app);
    throw UsageError(fmt::format("{}; see --help", error.what()));
  }
  for (Subcommand& subcommand : subcommands) {
    if (subcommand.chosen()) return subcommand.apply();
  }
  throw UsageError("a command is required; see --help");
}

}  // namespace fanwire::cli
