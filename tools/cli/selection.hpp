// The options with which `sub` and `verify` pick messages.
#pragma once

#include <absl/time/clock.h>

#include "fanwire/subscriber.hpp"
#include "options.hpp"
#include "positions.hpp"

namespace fanwire::cli {

class Selection {
 public:
  /// The texts say what each end is by default.
  void declare(Options& options, std::string_view from_default, std::string_view until_default);

  /// Sets the keys and prefixes, reading the key lists.
  void resolve_keys(SubscribeOptions& subscription) const;

  /// Sets `until`, and then `from`, which stays as it is unless either was given. It looks at the
  /// stream only if it must. Throws UsageError, feed::UnknownSession or Error.
  void resolve_range(std::string_view stream, SubscribeOptions& subscription) const;

 private:
  std::vector<std::string> keys_;
  std::vector<std::string> prefixes_;
  std::vector<std::filesystem::path> key_files_;
  std::optional<Bound> from_;
  std::optional<Bound> until_;
  std::optional<absl::TimeZone> zone_;
  absl::Time now_ = absl::Now();
};

/// A sequence or a time, for messages.
[[nodiscard]] std::string to_text(const Position& position);

/// Throws BackwardsRange if both are sequences, or both times, and `until` is the earlier.
void refuse_backwards(const Position& from, const std::optional<Position>& until);

}  // namespace fanwire::cli
