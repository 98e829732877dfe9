#include "fanwire/types.hpp"

#include <fmt/core.h>
#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>

#include "base/error.hpp"
#include "fanwire/cursors.hpp"

namespace fanwire {
namespace {

void check_name(std::string_view what, std::string_view name) {
  const auto allowed = [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '.' ||
           c == '_' || c == '-';
  };
  if (name.empty() || name.size() > name_bytes_max || name.front() == '.' ||
      !std::all_of(name.begin(), name.end(), allowed)) {
    base::fail("bad {} name {:?}: use 1 to {} of A-Z a-z 0-9 . _ - and no dot first", what,
               name.substr(0, 2 * name_bytes_max), name_bytes_max);
  }
}

}  // namespace

std::string_view describe(Status status) noexcept {
  switch (status) {
    case Status::ok:
      return "ok";
    case Status::key_too_long:
      return "the key is longer than the limit of 255 bytes";
    case Status::payload_too_large:
      return "the payload is larger than the limit of 1 MiB, or than the stream's outputs can "
             "carry";
    case Status::too_many_keys:
      return "the stream has reached its limit of 16 million keys, of 1 GiB of their text, or of "
             "the engine's address space (ulimit -v)";
    case Status::unknown_key:
      return "the key id does not belong to this stream";
    case Status::disk_full:
      return "the disk is full: no space left for the journal";
    case Status::journal_failed:
      return "the journal cannot be written; the engine's log has the cause";
    case Status::no_engine:
      return "no engine is serving the stream";
  }
  return "unknown status";
}

std::string describe(const Gap& gap) {
  const std::uint64_t last = gap.first + gap.count - 1;
  if (gap.cause == Gap::Cause::feed) {
    return fmt::format("gap: the feed's messages {} to {} are missing ({} in all)", gap.first, last,
                       gap.count);
  }
  if (gap.cause == Gap::Cause::torn) {
    return fmt::format(
        "gap: the journal is torn after sequence {}, and {} or more later messages are cut off; "
        "the next engine repairs it",
        gap.first - 1, gap.count);
  }
  if (gap.count == 0) {
    return fmt::format(
        "gap: the journal is damaged just before sequence {}; no message was there, but a feed's "
        "gap may have been",
        gap.first);
  }
  return fmt::format("gap: sequences {} to {} {} the journal ({} in all)", gap.first, last,
                     gap.cause == Gap::Cause::removed ? "were removed from" : "are damaged in",
                     gap.count);
}

void log_to_standard_error(std::string_view line) {
  const std::string whole = fmt::format("fanwire: {}\n", line);
  std::fwrite(whole.data(), 1, whole.size(), stderr);
}

std::filesystem::path default_dir() {
  if (const char* dir = std::getenv("FANWIRE_DIR"); dir != nullptr && *dir != '\0') return dir;
  const char* home = std::getenv("HOME");
  // A service may have no $HOME, and must still find the streams that its user's shell does.
  std::array<char, 4096> texts{};
  passwd user{};
  passwd* found = nullptr;
  if (home == nullptr || *home == '\0') {
    getpwuid_r(geteuid(), &user, texts.data(), texts.size(), &found);
    home = found != nullptr ? user.pw_dir : nullptr;
  }
  return std::filesystem::path(home != nullptr ? home : ".") / ".local/state/fanwire";
}

void check_stream_name(std::string_view name) { check_name("stream", name); }
void check_cursor_name(std::string_view name) { check_name("cursor", name); }

}  // namespace fanwire
