#include "credentials_file.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/strip.h>
#include <fmt/core.h>

#include <algorithm>

#include "line_reader.hpp"

namespace fanwire::cli {
namespace {

namespace soup = feed::soup;

soup::Credentials parse_login(absl::string_view line, const LineReader& reader) {
  const std::size_t end = std::min(line.find_first_of(": \t"), line.size());
  const absl::string_view username = line.substr(0, end);
  const absl::string_view password = absl::StripLeadingAsciiWhitespace(
      absl::StripPrefix(absl::StripLeadingAsciiWhitespace(line.substr(end)), ":"));
  if (username.empty() || password.empty() || password.find_first_of(" \t") != password.npos) {
    reader.refuse("expected USERNAME:PASSWORD, with no blank inside either");
  }
  if (username.front() == '"' || username.front() == '\'') {
    reader.refuse("write the username and the password without quotes");
  }
  if (!std::ranges::all_of(username, absl::ascii_isgraph) ||
      !std::ranges::all_of(password, absl::ascii_isgraph)) {
    reader.refuse("a username and a password are printable ASCII");
  }
  if (username.size() > soup::username_bytes || password.size() > soup::password_bytes) {
    reader.refuse(fmt::format("a username has at most {} characters, and a password at most {}",
                              soup::username_bytes, soup::password_bytes));
  }
  return {std::string(username), std::string(password)};
}

/// Calls `take(line, reader)` for each line that is neither blank nor a comment.
template <class Take>
void for_each_login(std::string_view path, const Take& take) {
  constexpr std::size_t line_bytes_max = 4096;
  constexpr std::size_t file_bytes_max = std::size_t{1} << 20;
  LineReader reader(path, line_bytes_max);
  std::size_t bytes = 0;
  bool has_any = false;
  reader.for_each([&](std::string_view whole) {
    bytes += whole.size() + 1;
    if (bytes > file_bytes_max) reader.refuse("the file is larger than 1 MiB");
    const absl::string_view line = absl::StripAsciiWhitespace({whole.data(), whole.size()});
    if (line.empty() || line.front() == '#') return;
    has_any = true;
    take(line, reader);
  });
  if (!has_any) throw Error(reader.name() + " has no credentials");
}

}  // namespace

std::vector<soup::Credentials> read_logins(std::string_view path) {
  constexpr std::size_t logins_max = 10'000;
  std::vector<soup::Credentials> logins;
  for_each_login(path, [&](absl::string_view line, const LineReader& reader) {
    if (logins.size() == logins_max) reader.refuse(fmt::format("more than {} logins", logins_max));
    logins.push_back(parse_login(line, reader));
  });
  return logins;
}

soup::Credentials read_login(std::string_view path) {
  const std::vector<soup::Credentials> logins = read_logins(path);
  if (logins.size() > 1) {
    throw Error(fmt::format("a feed takes one login, but {} has {}", path, logins.size()));
  }
  return logins.front();
}

std::pair<std::string, std::string> read_etcd_login(std::string_view path) {
  std::pair<std::string, std::string> login;
  for_each_login(path, [&](absl::string_view line, const LineReader& reader) {
    if (!login.first.empty()) reader.refuse("etcd takes one login, and this is a second");
    const std::size_t colon = line.find(':');
    if (colon == line.npos || colon == 0 || colon + 1 == line.size()) {
      reader.refuse("expected USER:PASSWORD");
    }
    login = {std::string(absl::StripAsciiWhitespace(line.substr(0, colon))),
             std::string(absl::StripAsciiWhitespace(line.substr(colon + 1)))};
  });
  return login;
}

}  // namespace fanwire::cli
