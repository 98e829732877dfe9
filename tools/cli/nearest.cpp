#include "nearest.hpp"

#include <absl/strings/ascii.h>
#include <edlib.h>

#include <algorithm>
#include <limits>
#include <optional>
#include <tuple>

namespace fanwire::cli {
namespace {

int edits(std::string_view from, std::string_view to, EdlibAlignMode mode) {
  const EdlibAlignResult result =
      edlibAlign(from.data(), static_cast<int>(from.size()), to.data(), static_cast<int>(to.size()),
                 edlibNewAlignConfig(-1, mode, EDLIB_TASK_DISTANCE, nullptr, 0));
  const int distance = result.editDistance;
  edlibFreeAlignResult(result);
  return distance;
}

std::string_view without_dashes(std::string_view name) {
  return name.substr(std::min(name.find_first_not_of('-'), name.size()));
}

/// Lower is nearer. Empty if `typed` is no slip for `name`.
std::optional<int> remoteness(std::string_view typed, std::string_view name) {
  constexpr int word_min = 3;
  const int size = static_cast<int>(typed.size());
  const int to_whole = edits(typed, name, EDLIB_MODE_NW);
  // Swapping two letters is two edits.
  if (to_whole <= 2 && std::ranges::is_permutation(typed, name)) return to_whole / 2;
  const int to_part = edits(typed, name, EDLIB_MODE_HW);
  const bool is_typo = to_whole <= (size + 1) / 4;
  const bool is_part = size >= word_min && to_part <= size / 6;  // "secret", for "secret-file".
  const bool is_longer = name.size() >= word_min && typed.starts_with(name);  // "publish".
  if (!is_typo && !is_part && !is_longer) return std::nullopt;
  return to_whole + 3 * to_part;
}

/// Empty if `text` resembles none.
std::string_view nearest(std::string_view text, std::span<const std::string> names) {
  constexpr std::size_t compared_bytes_max = 64;
  const std::string typed =
      absl::AsciiStrToLower(std::string(without_dashes(text).substr(0, compared_bytes_max)));
  std::string_view best;
  int least = std::numeric_limits<int>::max();
  for (const std::string& name : names) {
    const std::optional<int> far = remoteness(typed, without_dashes(name));
    if (far && *far < least) std::tie(best, least) = std::pair(std::string_view(name), *far);
  }
  return best;
}

}  // namespace

std::string suggestion(std::string_view text, std::span<const std::string> names) {
  const std::string_view meant = nearest(text, names);
  return meant.empty() ? "see --help" : "the nearest is " + std::string(meant);
}

}  // namespace fanwire::cli
