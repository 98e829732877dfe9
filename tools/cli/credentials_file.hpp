// Files of logins: a line is USERNAME:PASSWORD, or a # comment.
#pragma once

#include <string_view>
#include <utility>
#include <vector>

#include "feed/soup.hpp"

namespace fanwire::cli {

// These throw Error, whose text never repeats any of the file.

/// One or more for SoupBinTCP. Blanks may stand for the colon.
[[nodiscard]] std::vector<feed::soup::Credentials> read_logins(std::string_view path);
/// Exactly one.
[[nodiscard]] feed::soup::Credentials read_login(std::string_view path);
/// Exactly one user and password, of any length, which may have blanks inside.
[[nodiscard]] std::pair<std::string, std::string> read_etcd_login(std::string_view path);

}  // namespace fanwire::cli
