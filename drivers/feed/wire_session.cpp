#include "feed/wire_session.hpp"

#include <absl/strings/escaping.h>
#include <fmt/core.h>

#include <charconv>

#include "feed/sessions.hpp"

namespace fanwire::feed {

std::optional<mold::SessionName> wire_session(std::string_view source) {
  if (source.empty() || source.starts_with(itch_file_prefix)) return std::nullopt;
  const bool is_mold = source.starts_with(mold_prefix);
  const std::string_view own = source.substr(is_mold ? mold_prefix.size() : source.rfind('/') + 1);
  std::string name;
  // One escape at a time, as C's would run on into the digits that follow.
  for (std::size_t at = 0; at < own.size(); ++at) {
    const bool is_escape = own[at] == '\\' && at + 4 <= own.size();
    name += is_escape ? absl::HexStringToBytes({own.data() + at + 2, 2}).front() : own[at];
    if (is_escape) at += 3;
  }
  if (name.size() > mold::session_bytes) {
    name = fmt::format("{:016X}", fingerprint(as_bytes(source)));
  }
  return mold::session_name(name);
}

std::optional<std::uint64_t> session_end(const notes::Notes& notes, std::string_view source) {
  const std::string_view note = notes::find(notes, std::string(notes::end).append(source));
  std::uint64_t end = 0;
  if (std::from_chars(note.data(), note.data() + note.size(), end).ec != std::errc()) return {};
  return end;
}

}  // namespace fanwire::feed
