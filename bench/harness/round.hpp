// Runs one round's parts, each in a fresh process, within a time limit.
#pragma once

#include <chrono>
#include <functional>
#include <list>
#include <map>
#include <string>

#include "harness/posix.hpp"
#include "scratch_dir.hpp"

namespace fanwire::bench {

/// What a round measured, by the name of the counter that reports it.
using Figures = std::map<std::string, double>;

inline constexpr std::chrono::seconds short_round_limit{30};
inline constexpr std::chrono::seconds sustained_round_limit{180};

/// The process that owns a Round starts no threads, so it can always fork, and it sleeps while the
/// parts run. No part outlives it.
class Round {
 public:
  explicit Round(std::chrono::seconds limit = short_round_limit);
  Round(const Round&) = delete;
  Round& operator=(const Round&) = delete;
  ~Round();

  /// An empty folder on a disk.
  [[nodiscard]] const std::filesystem::path& dir() const noexcept { return dir_.path(); }

  void start(std::string name, const std::function<Figures()>& part);
  /// Starts a part that must last as long as the others do, and is then sent SIGTERM.
  void start_bystander(std::string name, const std::function<void()>& part);

  /// Every part's figures. Throws Error as soon as one fails, or at the limit.
  [[nodiscard]] Figures finish();

  /// Makes SIGINT and SIGTERM fail this round and later ones, so that their files are removed.
  static void fail_on_signals();

 private:
  struct Part {
    std::string name;
    pid_t pid;
    File pipe;  // Carries its figures or its error, and closes when it ends.
    bool bystander = false;
    std::string output = {};
  };

  void collect(std::list<Part>::iterator part, Figures& figures);

  ScratchDir dir_;
  std::chrono::seconds limit_;
  std::list<Part> parts_;
};

/// Within a part, runs `one` here and `other` on a new thread. If either throws, the part fails.
void run_side_by_side(const std::function<void()>& one, const std::function<void()>& other);

}  // namespace fanwire::bench
