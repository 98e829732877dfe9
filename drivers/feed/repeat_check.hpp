// Checks that what repeats a message's number repeats the message.
#pragma once

#include <absl/container/btree_map.h>

#include "feed/import_plan.hpp"
#include "feed/sessions.hpp"

namespace fanwire::feed {

/// Numbers alone would pass off another session of the same name as duplicates. To bound its
/// memory, it keeps fingerprints of the latest packets, and of ever fewer of the other messages.
class RepeatCheck {
 public:
  /// `end` is where the stream will end before this file.
  void begin_file(const std::filesystem::path& path, TimeNs end);

  /// Call it before `session.next` passes the packet. Throws Error if a message differs from an
  /// earlier one of its number.
  void take(const Session& session, Packet packet, TimeNs time);

  /// Throws Error unless the journal has the messages that were taken for the numbers before
  /// `next`.
  void compare_with_journal(const Session& session, std::uint64_t next, const Stream& stream,
                            const FileOptions& options) const;

 private:
  using Place = std::pair<const Session*, std::uint64_t>;
  struct Sample {
    std::uint64_t fingerprint = 0;
    TimeNs time = 0;
    std::uint32_t file = 0;
    bool is_pinned = false;  // A file's first of a session, where an overlap would be.
  };
  struct Recent {
    Place place;
    std::uint64_t fingerprint = 0;
  };
  struct File {
    std::filesystem::path path;
    TimeNs end = 0;
  };

  static constexpr std::size_t samples_max = 65'536;
  static constexpr std::size_t recent_max = 65'536;

  void keep(const Place& place, const Sample& sample);
  [[noreturn]] void refuse(const Place& place, const Sample& sample) const;

  std::vector<File> files_;
  std::set<const Session*> in_file_;
  const Session* latest_ = nullptr;  // Of those.
  absl::btree_map<Place, Sample> samples_;
  std::size_t unpinned_ = 0;
  std::uint64_t skip_mask_ = 0;  // Numbers with any of these bits are not sampled.
  std::vector<Recent> recent_;   // The first message of each packet, by its number.
};

}  // namespace fanwire::feed
