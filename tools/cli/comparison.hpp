// Finding where two copies of a stream differ.
#pragma once

#include "audit.hpp"

namespace fanwire::cli {

struct Copy {
  Copy(std::string_view stream, const SubscribeOptions& options, std::string its_name);

  std::string name;  ///< Its folder or its address.
  Range range;       ///< From just before the audit began.
  Audit audit;
};

struct Difference {
  /// "trimmed" or "shorter" if one copy starts later or ends earlier; else "absent" if a message is
  /// in one only, or the first of "key", "time" and "payload" that differs.
  std::string_view kind;
  Sequence first_seq = 0;
  Sequence last_seq = 0;
  std::string text;
};

/// In order, and each if there is one: what only one copy has at the start, the first difference
/// where both journals reach, and what only one has at the end.
[[nodiscard]] std::vector<Difference> compare(Copy& one, Copy& other);

}  // namespace fanwire::cli
