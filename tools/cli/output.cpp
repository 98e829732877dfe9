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

/// How long a reader that has stalled may hold up the end.
constexpr int patience_ms = 1000;

std::uint64_t printed = 0;

short poll_output(short events, int timeout_ms) {
  pollfd output{STDOUT_FILENO, events, 0};
  while (poll(&output, 1, timeout_ms) < 0 && errno == EINTR) {
  }
  return output.revents;
}

bool reader_leaves_within(int timeout_ms) {
  return (poll_output(0, timeout_ms) & (POLLERR | POLLHUP)) != 0;
}

}  // namespace

void print(std::string_view data) {
  while (!data.empty()) {
    std::string_view part = data;
    if (stop_requested()) {
      // A reader that is alive still gets whole messages, but a stalled one cannot hold us up.
      if (poll_output(POLLOUT, patience_ms) == 0) throw OutputClosed();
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

bool output_is_pipe() {
  static const bool is_pipe = [] {
    struct stat status {};
    return fstat(STDOUT_FILENO, &status) == 0 && S_ISFIFO(status.st_mode);
  }();
  return is_pipe;
}

std::uint64_t bytes_taken() {
  int unread = 0;
  if (output_is_pipe()) ioctl(STDOUT_FILENO, FIONREAD, &unread);
  return printed - std::min(printed, static_cast<std::uint64_t>(unread));
}

std::uint64_t bytes_delivered() {
  constexpr int step_ms = 2;  // Nothing announces that a pipe is empty.
  for (int waited_ms = 0; waited_ms < patience_ms && bytes_taken() != printed;
       waited_ms += step_ms) {
    if (reader_leaves_within(step_ms)) return bytes_taken();
  }
  return printed;
}

void check_output_is_read() {
  if (reader_leaves_within(0)) throw OutputClosed();
}

void report(std::string_view line) {
  const std::string text = "fanwire: " + escape_controls(line) + '\n';
  std::fwrite(text.data(), 1, text.size(), stderr);
}

}  // namespace fanwire::cli
