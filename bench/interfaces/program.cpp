#include "interfaces/program.hpp"

#include <fmt/core.h>
#include <spawn.h>

#include <thread>

#include "harness/clock.hpp"
#include "harness/settings.hpp"
#include "local_etcd.hpp"
#include "systems/fanwire.hpp"

namespace fanwire::bench {
namespace {

pid_t spawn(Words& words, const std::filesystem::path& input, const File& output,
            const File& errors) {
  std::vector<char*> arguments;
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, input.c_str(), O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, output.descriptor(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, errors.descriptor(), STDERR_FILENO);
  pid_t pid = 0;
  const int error = posix_spawnp(&pid, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  errno = error;
  if (error != 0) throw_errno("start " + words[0]);
  return pid;
}

bool gives(const File& pipe, const Expectation& expected) {
  static std::array<char, 128 << 10> block;
  std::string kept;
  std::string_view rest = expected.output;
  bool same = true;
  while (const ssize_t size =
             checked(read(pipe.descriptor(), block.data(), block.size()), "read")) {
    const std::string_view part(block.data(), static_cast<std::size_t>(size));
    if (expected.within) kept += part;
    same = same && rest.starts_with(part);
    if (same) rest.remove_prefix(part.size());
  }
  return expected.within ? kept.find(expected.output) != std::string::npos : same && rest.empty();
}

}  // namespace

Words command_on(const std::filesystem::path& dir, const std::string& command, const Words& more) {
  Words words{FANWIRE_BINARY, command, std::string(stream_name), "--dir", dir};
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

double time_program(Words words, const Expectation& expected, const std::filesystem::path& input) {
  std::array<int, 2> ends{};
  checked(pipe2(ends.data(), O_CLOEXEC), "make a pipe");
  const File output(ends[0]);
  const File errors(checked(memfd_create("errors", MFD_CLOEXEC), "make a file in memory"));
  const Ticks start = ticks();
  const pid_t pid = spawn(words, input, File(ends[1]), errors);
  const bool is_right = gives(output, expected);
  int status = 0;
  checked(waitpid(pid, &status, 0), "wait for " + words[0]);
  const Ticks end = ticks();
  if (status != 0) {
    std::array<char, 512> text{};
    checked(pread(errors.descriptor(), text.data(), text.size() - 1, 0), "read");
    throw Error(fmt::format("{} failed: {}", words[0], text.data()));
  }
  if (!is_right) throw Error(fmt::format("the output of {} is wrong", words[0]));
  return to_ns(end - start);
}

std::filesystem::path write_file(const std::filesystem::path& path, std::string_view content) {
  const File file(path, O_WRONLY | O_CREAT | O_EXCL);
  file.write(as_bytes(content));
  file.flush();
  return path;
}

Server::Server(const std::filesystem::path& dir)
    : address_(random_loopback_network() + "1:7000"),
      process_(command_on(dir, "serve",
                          {"--listen", address_, "--segment-size",
                           std::to_string(segment_bytes_for_scale())}),
               dir / "serve.log") {
  while (process_.output().find("listening") == std::string::npos) {
    if (process_.has_ended()) throw Error("serve failed: " + process_.output());
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  std::this_thread::sleep_for(std::chrono::milliseconds(scaled(200)));  // For its spare segment.
}

std::size_t segment_bytes_for_scale() {
  return scaled(100) < 100 ? segment_bytes_min : StreamOptions().segment_bytes;
}

Figures run_unpinned(const std::function<Figures(const std::filesystem::path&)>& part) {
  Round round;
  round.start("command", [&] {
    Figures figures = part(round.dir());
    figures["floor_ns"] = 0;
    return figures;
  });
  return round.finish();
}

}  // namespace fanwire::bench
