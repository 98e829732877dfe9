// Guessing what a misspelt name was meant to be.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace fanwire::cli {

/// How a refusal of `text` ends: with the nearest name, or else with where to find them all.
[[nodiscard]] std::string suggestion(std::string_view text, std::span<const std::string> names);

}  // namespace fanwire::cli
