#include "harness/round.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>
#include <sstream>
#include <thread>
#include <vector>

#include "harness/clock.hpp"
#include "harness/settings.hpp"

namespace fanwire::bench {
namespace {

constexpr std::array stop_signals{SIGINT, SIGTERM};
constexpr int bystander_grace_ms = 2000;

volatile std::sig_atomic_t interrupted = 0;
const File* pipe_to_round = nullptr;  // Set in a part.

void handle_stop_signals(void (*handler)(int)) {
  for (const int number : stop_signals) static_cast<void>(std::signal(number, handler));
}

void run_or_fail_part(const std::function<void()>& work) {
  try {
    work();
  } catch (const std::exception& error) {
    pipe_to_round->write(as_bytes(error.what()));
    _exit(EXIT_FAILURE);
  }
}

[[noreturn]] void play(const std::function<Figures()>& part, const File& pipe, pid_t parent) {
  pipe_to_round = &pipe;
  run_or_fail_part([&] {
    handle_stop_signals(SIG_DFL);
    checked(prctl(PR_SET_PDEATHSIG, SIGKILL), "tie a part to its round");
    if (getppid() != parent) throw Error("the round is over");
    // Standard output is the report's, and some peers chatter.
    checked(dup2(STDERR_FILENO, STDOUT_FILENO), "redirect standard output");
    for (const auto& [name, value] : part()) {
      pipe.write(as_bytes(fmt::format("{} {}\n", name, value)));
    }
  });
  std::exit(EXIT_SUCCESS);
}

}  // namespace

Round::Round(std::chrono::seconds limit) : dir_(journal_parent()), limit_(limit) {
  if (interrupted != 0) throw Error("interrupted");
  // Settled here, so that every part inherits the same values.
  static_cast<void>(cpus());
  static_cast<void>(ticks_per_ns());
}

Round::~Round() {
  for (; !parts_.empty(); parts_.pop_back()) {
    const Part& part = parts_.back();
    if (part.bystander) {
      kill(part.pid, SIGTERM);
      kill(part.pid, SIGCONT);
      pollfd ended{part.pipe.descriptor(), 0, 0};
      poll(&ended, 1, bystander_grace_ms);
    }
    kill(part.pid, SIGKILL);
    waitpid(part.pid, nullptr, 0);
  }
}

void Round::start(std::string name, const std::function<Figures()>& part) {
  std::array<int, 2> ends{};
  // Left open across exec, so that it closes only when the process ends.
  checked(pipe(ends.data()), "make a pipe");
  File reader(ends[0]);
  const File writer(ends[1]);
  static_cast<void>(std::fflush(nullptr));
  const pid_t parent = getpid();
  const pid_t pid = checked(fork(), "start the " + name);
  if (pid == 0) play(part, writer, parent);
  parts_.push_back({std::move(name), pid, std::move(reader)});
}

void Round::start_bystander(std::string name, const std::function<void()>& part) {
  start(std::move(name), [&]() -> Figures {
    part();
    return {};
  });
  parts_.back().bystander = true;
}

Figures Round::finish() {
  const auto deadline = std::chrono::steady_clock::now() + limit_;
  Figures figures;
  while (!std::ranges::all_of(parts_, &Part::bystander)) {
    std::vector<pollfd> pipes;
    std::string names;
    for (const Part& part : parts_) {
      pipes.push_back({part.pipe.descriptor(), POLLIN, 0});
      if (!part.bystander) names += (names.empty() ? "" : ", ") + part.name;
    }
    const auto left =
        std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now());
    if (left.count() <= 0) throw Error(fmt::format("hung for {} s: {}", limit_.count(), names));
    if (interrupted == 0) poll(pipes.data(), pipes.size(), static_cast<int>(left.count()));
    if (interrupted != 0) throw Error("interrupted");
    const auto ready = std::ranges::find_if(pipes, [](pollfd pipe) { return pipe.revents != 0; });
    if (ready != pipes.end()) collect(std::next(parts_.begin(), ready - pipes.begin()), figures);
  }
  return figures;
}

void Round::collect(std::list<Part>::iterator part, Figures& figures) {
  std::array<char, 1024> text{};
  const ssize_t size = checked(read(part->pipe.descriptor(), text.data(), text.size()), "read");
  part->output.append(text.data(), static_cast<std::size_t>(size));
  if (size > 0) return;

  const Part ended = std::move(*part);
  parts_.erase(part);
  int status = 0;
  checked(waitpid(ended.pid, &status, 0), "wait for the " + ended.name);
  if (WIFSIGNALED(status)) {
    throw Error(fmt::format("{}: killed by signal {}", ended.name, WTERMSIG(status)));
  }
  if (status != 0) {
    throw Error(
        fmt::format("{}: exit status {}: {}", ended.name, WEXITSTATUS(status), ended.output));
  }
  if (ended.bystander) throw Error(ended.name + ": ended before the round did");
  std::istringstream lines(ended.output);
  for (std::string name; lines >> name;) lines >> figures[name];
}

void Round::fail_on_signals() {
  handle_stop_signals([](int) { interrupted = 1; });
}

void run_side_by_side(const std::function<void()>& one, const std::function<void()>& other) {
  const std::jthread second([&] { run_or_fail_part(other); });
  run_or_fail_part(one);
}

}  // namespace fanwire::bench
