#pragma once

#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <functional>
#include <stdexcept>

namespace fanwire::testing {

/// A forked process, which must be made before the test starts any thread. It waits for `start`,
/// and the two sides then pass numbers to each other.
class Child {
 public:
  explicit Child(const std::function<void(Child&)>& body) {
    std::array<int, 2> down{};
    std::array<int, 2> up{};
    if (pipe(down.data()) != 0 || pipe(up.data()) != 0) throw std::runtime_error("no pipe");
    pid_ = fork();
    const bool child = pid_ == 0;
    in_ = child ? down[0] : up[0];
    out_ = child ? up[1] : down[1];
    close(child ? down[1] : up[1]);
    close(child ? up[0] : down[0]);
    if (!child) return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    try {
      receive();
      body(*this);
    } catch (const std::exception& error) {
      std::fprintf(stderr, "child: %s\n", error.what());
      _exit(1);
    }
    _exit(0);
  }
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() {
    kill_now();
    close(in_);
    close(out_);
  }

  void start() const { send(0); }
  void send(std::uint64_t number) const {
    if (write(out_, &number, sizeof(number)) != sizeof(number)) throw std::runtime_error("no peer");
  }
  std::uint64_t receive() const {  // NOLINT(modernize-use-nodiscard): often just a meeting point.
    pollfd wanted{in_, POLLIN, 0};
    std::uint64_t number = 0;
    if (poll(&wanted, 1, 120'000) != 1 || read(in_, &number, sizeof(number)) != sizeof(number)) {
      throw std::runtime_error("the other process failed or fell silent");
    }
    return number;
  }

  void suspend() const {
    kill(pid_, SIGSTOP);
    waitpid(pid_, nullptr, WUNTRACED);
  }
  void resume() const { kill(pid_, SIGCONT); }
  void kill_now() {
    if (pid_ <= 0) return;
    kill(pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
    pid_ = 0;
  }

 private:
  pid_t pid_ = 0;
  int in_ = -1;
  int out_ = -1;
};

}  // namespace fanwire::testing
