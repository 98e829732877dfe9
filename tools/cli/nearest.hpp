// Guessing what a misspelt name was meant to be.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace fanwire::cli {

/// The one of `names` that the fewest edits make of `text`, whatever its case. There must be one.
[[nodiscard]] const std::string& nearest(std::string_view text, std::span<const std::string> names);

}  // namespace fanwire::cli
