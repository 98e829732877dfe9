#include "options.hpp"

namespace fanwire::cli {

Option& Options::add(std::string_view usage, std::function<void(std::string_view)> take,
                     std::string_view help) {
  Option& option = all_.emplace_back();
  const std::size_t space = usage.find(' ');
  option.name = usage.substr(0, space);
  if (space != std::string_view::npos) option.value_name = usage.substr(space + 1);
  option.help = help;
  option.scope = scope_;
  option.take = std::move(take);
  return option;
}

Option& Options::flag(std::string_view name, bool& target, std::string_view help) {
  const auto take = [&target](std::string_view text) {
    if (text != "true" && text != "false") refuse_choice(text, "true|false");
    target = text == "true";
  };
  return add(name, take, help);
}

}  // namespace fanwire::cli
