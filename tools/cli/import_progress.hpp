// The line on which a terminal shows how far an import has got.
#pragma once

#include <chrono>
#include <mutex>

#include "feed/file_source.hpp"

namespace fanwire::cli {

class ImportProgress {
 public:
  ImportProgress() = default;
  ImportProgress(const ImportProgress&) = delete;
  ImportProgress& operator=(const ImportProgress&) = delete;
  ~ImportProgress() { draw({}); }

  /// Redraws the line on standard error, a few times a second at most.
  void show(const feed::FileProgress& progress);
  /// cli::report, in place of that line. Any thread may call it.
  void report(std::string_view line);

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::milliseconds period{200};

  void draw(std::string_view text);

  Clock::time_point next_ = {};
  bool is_adding_ = false;
  std::mutex mutex_;
  bool is_drawn_ = false;
};

}  // namespace fanwire::cli
