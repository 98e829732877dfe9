// Who may log in to a SoupBinTCP server.
#pragma once

#include <array>
#include <string_view>
#include <vector>

namespace fanwire::out {

class Credentials {
 public:
  static constexpr std::size_t logins_max = 10'000;

  /// Takes one line of a credentials file, without its ending: `USERNAME:PASSWORD`, a blank line or
  /// a `#` comment. Throws Error, whose text never repeats any of the line.
  void add_line(std::string_view line);

  [[nodiscard]] bool empty() const noexcept { return logins_.empty(); }

  /// Padding and case do not count, as the protocol says. Its time does not depend on what matches.
  [[nodiscard]] bool admit(std::string_view username, std::string_view password) const noexcept;

 private:
  using Login = std::array<char, 16>;  // Both fields, padded and in upper case.

  std::vector<Login> logins_;
};

}  // namespace fanwire::out
