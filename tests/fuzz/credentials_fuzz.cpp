// Any bytes as a file of logins, in every encoding that the line reader takes.
#include <sys/mman.h>
#include <unistd.h>

#include "credentials_file.hpp"
#include "fuzz.hpp"

using fanwire::fuzz::require;

std::vector<std::string> fanwire::fuzz::seeds() {
  using namespace std::string_literals;
  return {"# Synthetic.\r\nme:secret\r\n\r\nyou \t a:b\n", "\xEF\xBB\xBFme secret\r",
          "\xFF\xFEm\0:\0s\0\n\0"s};
}

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer calls it by name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  namespace soup = fanwire::feed::soup;
  static const int file = memfd_create("logins", 0);
  require(ftruncate(file, 0) == 0 && pwrite(file, data, size, 0) == static_cast<ssize_t>(size),
          "the input can be written");
  const auto fits = [](const std::string& field, std::size_t bytes_max) {
    return !field.empty() && field.size() <= bytes_max && field.find(' ') == std::string::npos;
  };
  try {
    for (const auto& login : fanwire::cli::read_logins("/proc/self/fd/" + std::to_string(file))) {
      require(
          fits(login.username, soup::username_bytes) && fits(login.password, soup::password_bytes),
          "a login fits its packet's fields");
    }
  } catch (const fanwire::Error&) {
    return 0;
  }
  return 0;
}
