// Running a command as a shell's pipeline would.
#pragma once

#include <optional>

#include "harness/round.hpp"
#include "subprocess.hpp"

namespace fanwire::bench {

using Words = std::vector<std::string>;

/// The words of `fanwire COMMAND bench --dir DIR`, and then `more`.
[[nodiscard]] Words command_on(const std::filesystem::path& dir, const std::string& command,
                               const Words& more = {});

struct Expectation {
  std::string_view output = {};
  bool within = false;  ///< The output need only hold that text.
};

/// Runs a program with that file as its input, while this thread reads its output from a pipe.
/// Returns the nanoseconds until it has ended. Throws Error if it fails or its output is wrong.
double time_program(Words words, const Expectation& expected = {},
                    const std::filesystem::path& input = "/dev/null");

/// Flushed, so that its writeback is over before the clock starts.
std::filesystem::path write_file(const std::filesystem::path& path, std::string_view content);

/// `fanwire serve`, on a loopback address. It is ready and idle once this is made.
class Server {
 public:
  explicit Server(const std::filesystem::path& dir);
  [[nodiscard]] const std::string& address() const noexcept { return address_; }

 private:
  std::string address_;
  Subprocess process_;
};

/// The default, but for rounds that are scaled down, which would spend their time preparing it.
[[nodiscard]] std::size_t segment_bytes_for_scale();

/// A round of one unpinned process, which the path between the cores does not decide.
[[nodiscard]] Figures run_unpinned(
    const std::function<Figures(const std::filesystem::path&)>& part);

[[nodiscard]] inline Figures rate_of(std::uint64_t messages, double ns) {
  return {{"per_second", static_cast<double>(messages) * 1e9 / ns}};
}

}  // namespace fanwire::bench
