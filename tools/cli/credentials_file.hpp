// Files of SoupBinTCP logins: a line is USERNAME:PASSWORD, the same with blanks, or a # comment.
#pragma once

#include <string_view>
#include <vector>

#include "feed/soup.hpp"

namespace fanwire::cli {

// These throw Error, whose text never repeats any of the file.

/// One or more.
[[nodiscard]] std::vector<feed::soup::Credentials> read_logins(std::string_view path);
/// Exactly one.
[[nodiscard]] feed::soup::Credentials read_login(std::string_view path);

}  // namespace fanwire::cli
