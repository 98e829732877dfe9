// From a source in the journal back to a session that an output can carry.
#pragma once

#include <optional>

#include "feed/mold.hpp"
#include "feed/notes.hpp"

namespace fanwire::feed {

/// The session under which the messages of this SourceNumber::source keep their numbers. It is the
/// feed's own name, which for IEX-TP is the session's number in decimal. A name that does not fit,
/// or a restart of IEX-TP's numbers, gives ten characters of a hash. SoupBinTCP takes it `trimmed`.
///
/// Empty if no feed numbered them, as with a publisher's messages or an ITCH file's.
[[nodiscard]] std::optional<mold::SessionName> wire_session(std::string_view source);

/// The number after the last, once the feed has ended that session and the journal holds all of it,
/// as messages or gaps. `notes` is what read_notes gives. A session whose end was lost, or whose
/// protocol has none, shows it only by the messages of another.
[[nodiscard]] std::optional<std::uint64_t> session_end(const notes::Notes& notes,
                                                       std::string_view source);

}  // namespace fanwire::feed
