// A stream's files, read by docs/journal.md alone.
#pragma once

#include <vector>

#include "fanwire/types.hpp"

namespace fanwire::testing {

std::string read_file(const std::filesystem::path& path);
/// Writes in place, and creates the file if need be.
void overwrite(const std::filesystem::path& path, std::size_t offset, std::string_view bytes);
/// In order of name.
std::vector<std::filesystem::path> files_in(const std::filesystem::path& folder,
                                            std::string_view extension);

struct StoredRecord {
  static constexpr unsigned message = 0;
  static constexpr unsigned end_mark = 1;

  unsigned kind = message;
  Sequence sequence = 0;
  std::size_t begin = 0;
  std::size_t end = 0;
};

struct StoredSegment {
  static constexpr std::size_t header_bytes = 128;

  /// Those that are committed.
  [[nodiscard]] std::vector<StoredRecord> records() const;

  std::filesystem::path path;
  Sequence first = 0;
};

/// Oldest first, without those that are only prepared.
std::vector<StoredSegment> segments_in(const std::filesystem::path& folder);

}  // namespace fanwire::testing
