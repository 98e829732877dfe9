// Reads many streams' figures without waiting on any one.
#pragma once

#include <chrono>
#include <future>
#include <optional>

#include "fanwire/inspect.hpp"

namespace fanwire::metrics {

/// Asks each engine on a thread of its own, since a hung one keeps its caller for seconds.
class Watcher {
 public:
  using Clock = std::chrono::steady_clock;

  struct Reading {
    Clock::time_point time;
    StreamStat stat;
  };
  struct Answer {
    std::optional<Reading> reading;
    std::string trouble;  ///< Why there is none.
  };

  explicit Watcher(std::filesystem::path dir) : dir_(std::move(dir)) {}

  /// Returns within `patience`, with an answer for each stream.
  [[nodiscard]] std::map<std::string, Answer> look(const std::vector<std::string>& streams,
                                                   Clock::duration patience);

 private:
  /// Past its deadline it stays open, but nothing waits for it again.
  struct Question {
    std::future<Reading> reading;
    Clock::time_point deadline;
  };

  [[nodiscard]] std::future<Reading> ask(const std::string& stream) const;

  std::filesystem::path dir_;
  std::map<std::string, Question> asked_;
};

}  // namespace fanwire::metrics
