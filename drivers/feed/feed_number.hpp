// A position in a feed's own numbering, which users write as feed:SESSION:N.
#pragma once

#include <optional>

#include "fanwire/position.hpp"
#include "feed/notes.hpp"

namespace fanwire::feed {

struct FeedNumber {
  std::string session;  ///< As the user named it; see find_sessions.
  std::uint64_t number = 1;
};

/// Empty unless `text` starts with "feed:". Throws Error if the rest is not SESSION:N.
[[nodiscard]] std::optional<FeedNumber> read_feed_number(std::string_view text);

/// The stream has not seen the session, at least not yet.
class UnknownSession : public Error {
 public:
  using Error::Error;
};

class AmbiguousSession : public Error {
 public:
  using Error::Error;
};

/// `notes` are those of the stream. Throws UnknownSession or AmbiguousSession.
[[nodiscard]] Position position_of(const FeedNumber& place, std::string_view stream,
                                   const notes::Notes& notes);

}  // namespace fanwire::feed
