// Any bytes as an ITCH BinaryFILE, with each message described as `sub` would.
#include <sys/mman.h>
#include <unistd.h>

#include "feed/binary_file.hpp"
#include "feed/describe.hpp"
#include "feed/synthetic_itch.hpp"
#include "fuzz.hpp"

using namespace fanwire;
using fuzz::require;

std::vector<std::string> fuzz::seeds() {
  std::string with_lengths;
  std::string without;
  feed::SyntheticItch day({.symbols = 3, .messages = 30});
  for (Bytes message = day.next(); !message.empty(); message = day.next()) {
    with_lengths += std::string{'\0', static_cast<char>(message.size())}.append(as_text(message));
    without += std::string(2, '\0').append(as_text(message));
  }
  return {with_lengths + std::string(2, '\0') + with_lengths, without};
}

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer calls it by name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const int memory = memfd_create("itch", 0);
  require(ftruncate(memory, 0) == 0 && pwrite(memory, data, size, 0) == static_cast<ssize_t>(size),
          "the input can be written");
  try {
    port::InputFile input("/proc/self/fd/" + std::to_string(memory));
    if (!feed::is_binary_file(input)) return 0;
    feed::BinaryFile file(std::move(input));
    std::string line;
    for (Bytes message = file.next(); !message.empty(); message = file.next()) {
      require(file.time_of_day() >= 0 && file.time_of_day() < feed::day_ns, "a time is in its day");
      const std::vector<std::byte> copy(message.begin(), message.end());
      line.clear();
      feed::describe({.itch = true, .iex = true}, copy, line);
      require(std::ranges::all_of(line, [](char each) { return each >= ' ' && each <= '~'; }),
              "a description is printable");
    }
  } catch (const Error&) {
    return 0;
  }
  return 0;
}
