#pragma once

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

#include "fanwire/types.hpp"

namespace fanwire {

/// Another program, which ends with this object or with the thread that started it. It has an empty
/// environment, and hears no signal from the terminal. For the demo, the benchmarks and the tests.
class Subprocess {
 public:
  /// All that it prints is appended to `log`.
  Subprocess(std::vector<std::string> command, std::filesystem::path log) : log_(std::move(log)) {
    std::vector<char*> arguments;
    arguments.reserve(command.size() + 1);
    for (std::string& word : command) arguments.push_back(word.data());
    arguments.push_back(nullptr);
    pid_ = fork();
    if (pid_ < 0) throw Error("cannot start " + command[0]);
    if (pid_ > 0) return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setpgid(0, 0);
    const int output = open(log_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    execvpe(arguments[0], arguments.data(), &arguments.back());
    _exit(not_found);
  }
  Subprocess(const Subprocess&) = delete;
  Subprocess& operator=(const Subprocess&) = delete;
  ~Subprocess() { kill_now(); }

  static constexpr int not_found = 127;

  /// 0 once it has been seen to end.
  [[nodiscard]] pid_t pid() const noexcept { return pid_; }
  void signal(int number) const {
    if (pid_ > 0) kill(pid_, number);
  }
  void kill_now() {
    signal(SIGKILL);
    wait();
  }
  /// Its exit status, or -1 after a signal.
  int wait() {
    while (!reap(0)) {
    }
    return WIFEXITED(status_) ? WEXITSTATUS(status_) : -1;
  }
  [[nodiscard]] bool has_ended() { return reap(WNOHANG); }

  [[nodiscard]] std::string output() const {
    std::ostringstream text;
    text << std::ifstream(log_).rdbuf();
    return text.str();
  }

 private:
  bool reap(int flags) {
    if (pid_ > 0) {
      const pid_t ended = waitpid(pid_, &status_, flags);
      if (ended == pid_ || (ended < 0 && errno != EINTR)) pid_ = 0;
    }
    return pid_ == 0;
  }

  std::filesystem::path log_;
  pid_t pid_ = 0;
  int status_ = 0;
};

}  // namespace fanwire
