#include "link/secret.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sodium.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/fd.hpp"

namespace fanwire::link {
namespace {

constexpr std::size_t file_bytes_max = 4096;

void start_sodium() {
  if (sodium_init() < 0) throw Error("cannot start libsodium");
}

/// Text that leaves no copy behind.
struct Wiped {
  std::string text;
  ~Wiped() { sodium_memzero(text.data(), text.size()); }
};

}  // namespace

Key::~Key() { sodium_memzero(bytes_.data(), size); }

Key Key::random() {
  start_sodium();
  Key key;
  randombytes_buf(key.data(), size);
  return key;
}

Key Key::from(std::string_view text) {
  start_sodium();
  Key key;
  crypto_generichash(key.data(), size, reinterpret_cast<const unsigned char*>(text.data()),
                     text.size(), nullptr, 0);
  return key;
}

std::string new_secret_text() {
  std::string text(2 * Key::size, '\0');
  sodium_bin2hex(text.data(), text.size() + 1, Key::random().data(), Key::size);
  return text;
}

Secret parse_secret(std::string_view text, std::string_view origin) {
  const auto refusal = [&](std::string_view fault) {
    return Error(fmt::format("{} {}; `fanwire keygen` makes a secret", origin, fault));
  };
  // ASCII in UTF-16 is the same bytes with zeros between.
  Wiped narrow{std::string(text)};
  const auto size = std::remove(narrow.text.begin(), narrow.text.end(), '\0') - narrow.text.begin();
  absl::string_view rest(narrow.text.data(), static_cast<std::size_t>(size));
  for (const char* mark : {"\xEF\xBB\xBF", "\xFF\xFE", "\xFE\xFF"})
    absl::ConsumePrefix(&rest, mark);

  absl::string_view secret;
  for (absl::string_view line : absl::StrSplit(rest, absl::ByAnyChar("\r\n"))) {
    line = absl::StripAsciiWhitespace(line);
    if (line.empty() || line.front() == '#') continue;
    if (!std::ranges::all_of(line, absl::ascii_isprint)) throw refusal("is not plain ASCII text");
    if (!secret.empty()) throw refusal("has more than one line");
    secret = line;
  }
  if (secret.size() >= 2 && secret.front() == secret.back() &&
      (secret.front() == '"' || secret.front() == '\'')) {
    secret = absl::StripAsciiWhitespace(secret.substr(1, secret.size() - 2));
  }
  if (secret.empty()) throw refusal("holds no secret");
  if (secret.size() < secret_characters_min) {
    throw refusal(fmt::format("holds a secret of under {} characters", secret_characters_min));
  }
  return Key::from({secret.data(), secret.size()});
}

Secret read_secret(const std::filesystem::path& file) {
  // Whoever gives the secret itself in place of its file must not find it in a log.
  const std::string name = file.string();
  const bool like_secret =
      name.size() == 2 * Key::size && std::ranges::all_of(name, absl::ascii_isxdigit);
  const std::string origin =
      "the secret file " + (like_secret ? "(give the file's name, not the secret)" : name);

  const base::Fd descriptor = base::Fd::or_throw(open(file.c_str(), O_RDONLY | O_CLOEXEC), origin);
  Wiped buffer{std::string(file_bytes_max + 1, '\0')};
  for (std::size_t size = 0; size <= file_bytes_max;) {
    const ssize_t got = read(descriptor.get(), &buffer.text[size], buffer.text.size() - size);
    if (got == 0) return parse_secret(std::string_view(buffer.text).substr(0, size), origin);
    if (got < 0 && errno != EINTR) base::fail_errno("cannot read {}", origin);
    size += static_cast<std::size_t>(std::max<ssize_t>(got, 0));
  }
  throw Error(fmt::format("{} has more than {} bytes, so it is no secret", origin, file_bytes_max));
}

}  // namespace fanwire::link
