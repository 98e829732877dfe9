#include "import_progress.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <utility>

#include "escape.hpp"
#include "figures.hpp"
#include "output.hpp"

namespace fanwire::cli {

void ImportProgress::show(const feed::FileProgress& progress) {
  const Clock::time_point now = Clock::now();
  const bool is_adding = progress.messages.has_value();
  if (std::exchange(is_adding_, is_adding) == is_adding && now < next_) return;
  next_ = now + period;

  constexpr std::size_t bar_width = 20;
  std::error_code gone;
  const std::uint64_t size = std::max<std::uint64_t>(file_size(progress.path, gone), 1);
  const std::uint64_t percent = std::min(progress.bytes_read, size) * 100 / size;
  const std::string doing = is_adding
                                ? fmt::format("{} messages added; reading",
                                              count_text(static_cast<double>(*progress.messages)))
                                : "checking";
  const std::scoped_lock lock(mutex_);
  draw(fmt::format("[{:{}}] {:3}%  {} {}", std::string(percent * bar_width / 100, '#'), bar_width,
                   percent, doing, escape(progress.path.filename().string())));
}

void ImportProgress::report(std::string_view line) {
  const std::scoped_lock lock(mutex_);
  draw({});
  cli::report(line);
}

void ImportProgress::draw(std::string_view text) {
  if (!std::exchange(is_drawn_, !text.empty()) && text.empty()) return;
  // Wrapping is off meanwhile, since a line that wrapped could not be erased.
  const std::string line = "\r\x1b[K\x1b[?7l" + std::string(text) + "\x1b[?7h";
  std::fwrite(line.data(), 1, line.size(), stderr);
}

}  // namespace fanwire::cli
