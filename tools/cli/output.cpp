#include "output.hpp"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <system_error>

#include "escape.hpp"
#include "process.hpp"

namespace fanwire::cli {
namespace {

std::uint64_t printed = 0;

short poll_output(short events, int timeout_ms) {
  pollfd output{STDOUT_FILENO, events, 0};
  while (poll(&output, 1, timeout_ms) < 0 && errno == EINTR) {
  }
  return output.revents;
}

}  // namespace

void print(std::string_view data) {
  constexpr int stop_patience_ms = 1000;
  while (!data.empty()) {
    std::string_view part = data;
    if (stop_requested()) {
      // A reader that is alive still gets whole messages, but a stalled one cannot hold us up.
      if (poll_output(POLLOUT, stop_patience_ms) == 0) throw OutputClosed();
      part = data.substr(0, PIPE_BUF);
    }
    const ssize_t written = write(STDOUT_FILENO, part.data(), part.size());
    if (written >= 0) {
      printed += static_cast<std::size_t>(written);
      data.remove_prefix(static_cast<std::size_t>(written));
    } else if (errno == EPIPE || errno == ECONNRESET) {
      throw OutputClosed();
    } else if (errno == EAGAIN) {
      static_cast<void>(wait_for(STDOUT_FILENO, POLLOUT));
    } else if (errno != EINTR) {
      throw std::system_error(errno, std::generic_category(), "cannot write to standard output");
    }
  }
}

std::uint64_t bytes_printed() { return printed; }

std::uint64_t bytes_taken() {
  static const bool is_pipe = [] {
    struct stat status {};
    return fstat(STDOUT_FILENO, &status) == 0 && S_ISFIFO(status.st_mode);
  }();
  int unread = 0;
  if (is_pipe) ioctl(STDOUT_FILENO, FIONREAD, &unread);
  return printed - std::min(printed, static_cast<std::uint64_t>(unread));
}

bool is_output_read() { return (poll_output(0, 0) & (POLLERR | POLLHUP)) == 0; }

void check_output_is_read() {
  if (!is_output_read()) throw OutputClosed();
}

void report(std::string_view line) {
  const std::string text = "fanwire: " + escape_controls(line) + '\n';
  std::fwrite(text.data(), 1, text.size(), stderr);
}

}  // namespace fanwire::cli
