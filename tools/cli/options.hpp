// A command's options as plain data, so that one file alone compiles the parsing library.
#pragma once

#include <concepts>
#include <cstdint>
#include <deque>
#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "values.hpp"

namespace fanwire::cli {

/// What an option applies to, in a command of several streams.
enum class Scope : std::uint8_t {
  command,
  each_stream,   ///< Every stream whose table in the configuration file does not say otherwise.
  first_stream,  ///< The stream in whose table it stands, or outside the tables, the first.
};

struct Option {
  std::string name;        ///< "--key", or "STREAM" for a positional one.
  std::string value_name;  ///< Empty for a flag, whose `take` gets "true" or "false".
  std::string help;
  std::function<void(std::string_view)> take;  ///< Called with each value, in order.
  Scope scope = Scope::command;
  bool is_required = false;
  bool is_repeatable = false;

  [[nodiscard]] bool is_positional() const { return !name.starts_with('-'); }
  [[nodiscard]] bool is_flag() const { return !is_positional() && value_name.empty(); }
  Option& required() {
    is_required = true;
    return *this;
  }
  Option& repeatable() {
    is_repeatable = true;
    return *this;
  }
};

/// `usage` is the option as help shows it: "--count N", "--json", or "FILE" for a positional one.
/// A target is a value, a std::optional, or a std::vector, which makes the option repeatable.
class Options {
 public:
  /// What `take` throws is reported as wrong usage of this option.
  Option& add(std::string_view usage, std::function<void(std::string_view)> take,
              std::string_view help);

  /// Stores `parse(text)`.
  template <class Target, class Parse>
  Option& value(std::string_view usage, Target& target, Parse parse, std::string_view help) {
    return add(
        usage, [&target, parse = std::move(parse)](std::string_view text) { target = parse(text); },
        help);
  }
  template <class Item, class Parse>
  Option& value(std::string_view usage, std::vector<Item>& target, Parse parse,
                std::string_view help) {
    const auto take = [&target, parse](std::string_view text) { target.emplace_back(parse(text)); };
    return add(usage, take, help).repeatable();
  }

  /// For strings and paths.
  template <class Target>
  Option& text(std::string_view usage, Target& target, std::string_view help) {
    return value(
        usage, target, [](std::string_view text) { return std::string(text); }, help);
  }

  template <std::unsigned_integral Number>
  Option& count(std::string_view usage, Number& target, std::string_view help) {
    return value(usage, target, parse_as<Number>, help);
  }
  template <std::unsigned_integral Number>
  Option& count(std::string_view usage, std::optional<Number>& target, std::string_view help) {
    return value(usage, target, parse_as<Number>, help);
  }

  Option& flag(std::string_view name, bool& target, std::string_view help);

  /// One of some words, as in `choice<Idle>("--idle", idle_, {{"spin", Idle::spin}, ...}, help)`.
  template <class Value, class Target>
  Option& choice(std::string_view name, Target& target,
                 const std::vector<std::pair<std::string_view, Value>>& choices,
                 std::string_view help) {
    std::string words;
    for (const auto& entry : choices) words.append(words.empty() ? "" : "|").append(entry.first);
    const auto parse = [choices, words](std::string_view text) {
      for (const auto& [word, meaning] : choices) {
        if (word == text) return meaning;
      }
      refuse_choice(text, words);
    };
    return value(std::string(name).append(" ").append(words), target, parse, help);
  }

  /// The required positional STREAM.
  Option& stream(std::string& target) {
    return value("STREAM", target, parse_stream_name, "The stream's name").required();
  }

  /// Adds the positional STREAM..., and --config FILE: TOML in which each option may stand under
  /// its name, without the dashes, and each stream may have a table. The command line overrides it.
  /// For one stream after another, its options take their values and then `take` gets its name.
  void streams(std::function<void(std::string_view)> take) {
    add(streams_name, std::move(take), "The streams' names").repeatable();
    accepts_config_file_ = true;
  }
  static constexpr const char* streams_name = "STREAM";

  /// Holds for the options that are added from now on.
  void set_scope(Scope scope) { scope_ = scope; }

  [[nodiscard]] bool accepts_config_file() const { return accepts_config_file_; }
  [[nodiscard]] const std::deque<Option>& all() const { return all_; }

 private:
  template <class Number>
  static Number parse_as(std::string_view text) {
    return static_cast<Number>(parse_count(text, std::numeric_limits<Number>::max()));
  }

  std::deque<Option> all_;
  Scope scope_ = Scope::command;
  bool accepts_config_file_ = false;
};

}  // namespace fanwire::cli
