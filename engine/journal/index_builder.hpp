#pragma once

#include <vector>

#include "journal/index_reader.hpp"
#include "journal/segment_cache.hpp"

namespace fanwire::journal {

/// Writes segments' indexes. Nothing flushes them, as they can always be built again.
class IndexBuilder {
 public:
  enum class Check { headers, whole };

  /// An index that is being written. It keeps its file, so it never appends to a replacement.
  struct Growing {
    base::Fd file;
    IndexReader::Bookmark end;
  };

  explicit IndexBuilder(const Directory& directory) : directory_(directory) {}

  /// Whether the index reaches as near to `end` as any would.
  [[nodiscard]] static bool is_complete(const Directory& directory, const SegmentHeader& segment,
                                        std::uint32_t end, Check check);
  /// The opposite, for a readable segment that is not being written.
  [[nodiscard]] static bool needs_repair(SegmentCache& segments, SegmentNumber number, Place tail,
                                         Check check);

  /// Appends blocks while `stretch_bytes_min` are left before `end`. The first creates the file
  /// `name`. Throws Error.
  void extend(Growing& index, const std::string& name, const Segment& segment, std::uint32_t end,
              std::uint32_t stretch_bytes_min);
  /// Replaces the index of a segment that is not being written. False if it had nothing to index.
  /// Throws Error.
  bool rebuild(SegmentCache& segments, SegmentNumber number, Place tail);

 private:
  struct Posting {
    std::uint32_t key;
    std::uint32_t offset;
  };

  Block collect(const Segment& segment, std::uint32_t begin, std::uint32_t end);
  void lay_out(Block& block);

  const Directory& directory_;
  std::vector<Posting> postings_;
  std::vector<std::uint32_t> numbering_;
  std::vector<Signpost> signposts_;
  std::vector<std::byte> bytes_;
};

}  // namespace fanwire::journal
