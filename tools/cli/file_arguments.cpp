#include "file_arguments.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "escape.hpp"
#include "feed/itch_survey.hpp"
#include "port/capture_port.hpp"
#include "values.hpp"

namespace fanwire::cli {

void refuse_file_as_stream(const std::string& stream, const std::filesystem::path& dir,
                           std::span<const std::filesystem::path> inputs) {
  namespace fs = std::filesystem;
  std::error_code unreadable;
  const auto is_it = [&](const fs::path& input) {
    return fs::equivalent(input, stream, unreadable);
  };
  if (fs::path(stream).has_extension() && fs::is_regular_file(stream, unreadable) &&
      !fs::exists(dir / stream, unreadable) && std::ranges::none_of(inputs, is_it)) {
    throw UsageError(fmt::format(
        "{} is a file, but stands where a new stream's name belongs; import takes the stream "
        "first, and serve takes each file after --feed or --config",
        quote(stream)));
  }
}

void refuse_unused(const std::string& date, const std::string& filter,
                   std::span<const std::filesystem::path> files) {
  if (date.empty() && filter.empty()) return;
  bool has_capture = false;
  bool has_itch = false;
  bool uses_date = false;
  for (const std::filesystem::path& path : files) {
    // A file that is neither is refused later, with its own cause.
    std::error_code unreadable;
    if (!is_regular_file(path, unreadable)) return;
    port::InputFile file(path);
    if (port::is_capture(file)) {
      has_capture = true;
    } else if (feed::is_binary_file(file)) {
      has_itch = true;
      uses_date = uses_date || feed::stated_date(path, date, files.size()) == date;
    } else {
      return;
    }
  }
  if (!filter.empty() && !has_capture) {
    throw UsageError("--filter has no effect: it picks packets, and an ITCH file has none");
  }
  if (!date.empty() && !uses_date) {
    throw UsageError(has_itch ? "--date has no effect: among several files it dates only the ITCH "
                                "files whose names do not; to override a name, give that file alone"
                              : "--date has no effect: a capture's packets carry their own times");
  }
}

std::string parse_date(std::string_view text) { return feed::TradingDay(text).date(); }

}  // namespace fanwire::cli
