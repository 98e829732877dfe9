#include "nearest.hpp"

#include <absl/strings/ascii.h>
#include <edlib.h>

#include <algorithm>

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

}  // namespace

const std::string& nearest(std::string_view text, std::span<const std::string> names) {
  constexpr std::size_t compared_bytes_max = 64;
  const std::string typed = absl::AsciiStrToLower(std::string(text.substr(0, compared_bytes_max)));
  return *std::ranges::min_element(names, {}, [&](const std::string& name) {
    if (std::ranges::is_permutation(typed, name)) return 0;  // Swapping two letters is two edits.
    // The second measure is to any part of the name, so that "secret" finds "secret-file".
    return edits(typed, name, EDLIB_MODE_NW) + 3 * edits(typed, name, EDLIB_MODE_HW);
  });
}

}  // namespace fanwire::cli
