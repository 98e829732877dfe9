#pragma once

#include "journal/format.hpp"

namespace fanwire::replay {

/// What a subscription asks for.
struct Bounds {
  /// Which messages it is owed of those before `latest`.
  enum class Thinning : std::uint32_t {
    snapshot,  ///< Each key's last.
    conflate,  ///< Those, and every keyless one.
  };

  /// The first sequence. Its place, unless 0, is a record's, and nothing before that is owed.
  journal::Mark from;
  /// The first sequence that is not wanted. Gaps before its place still are.
  journal::Mark until{0, journal::never};
  /// From here on it is owed every message of its keys.
  journal::Mark latest{0, 0};
  Thinning thinning = Thinning::snapshot;
  std::uint32_t controls = 0;  ///< Unless 0, it is owed the records that `is_shared`, too.
};

}  // namespace fanwire::replay
