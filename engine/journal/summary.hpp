// What the records up to some point add up to, and must outlive them.
#pragma once

#include <map>

#include "fanwire/stream.hpp"
#include "journal/key_dictionary.hpp"
#include "journal/segment_cache.hpp"

namespace fanwire {
struct Original;
}

namespace fanwire::journal {

/// Whether the record's text could be the next key.
[[nodiscard]] bool can_add(const KeyDictionary& keys, const Record& key_record);

class Summary {
 public:
  /// Why `advance` stopped.
  enum class Stop {
    limit,
    open_end,  ///< Nothing more is committed.
    end_mark,  ///< No segment follows.
    damage,
  };

  /// The oldest are forgotten beyond this. Only killed publishers and old sessions pile up.
  static constexpr std::size_t sources_max = 16'384;

  /// Takes in the records that end by `limit`. With `keys` it is reading what another process left:
  /// it checks every record, and adds the keys that it meets.
  Stop advance(SegmentCache& segments, Place limit, KeyDictionary* keys);
  /// Takes in one control record, or one of a checkpoint.
  void apply(const Record& record);
  /// Ignores one that it already has.
  void add_epoch(const Epoch& epoch);

  /// For a replica: takes the epochs and notes, and leaps if it is behind the first sequence.
  void follow(const Original& original);
  void forget_sources();

  /// Its name and next number. The name is empty if there is none.
  [[nodiscard]] std::pair<std::string_view, std::uint64_t> current_source() const;
  [[nodiscard]] Recovered recovered() const;
  [[nodiscard]] bool incremental() const { return notes_.contains(incremental_note); }
  /// The control records that would rebuild the rest.
  void list_records(const std::function<void(const Control&)>& visit) const;

  Mark mark;
  TimeNs time = 0;  ///< Of the last message.
  std::uint32_t key_count = 1;
  bool had_keyless = false;
  /// A replica's first sequence after the last messages that it never got, or 0. It may not know
  /// their keys or sources.
  Sequence leapt_to = 0;
  std::vector<Epoch> epochs;

  /// The engine that stored the checkpoint, unless that was its last act.
  struct Run {
    std::string boot_id;
    bool synced;  ///< It ran under Sync::always.
  };
  std::optional<Run> run;

 private:
  struct Source {
    std::uint64_t next_number;
    std::uint64_t turn;  // Higher for those that began more recently.
  };

  Stop advance_within(const Segment& segment, Place limit, KeyDictionary* keys);
  void begin_source(std::string_view name, std::uint64_t next_number);
  void count_messages(std::uint64_t count);
  void note_leap(Sequence to);

  std::map<std::string, Source, std::less<>> sources_;
  std::string current_source_;
  std::uint64_t turns_ = 0;
  std::map<std::string, std::string, std::less<>> notes_;
};

}  // namespace fanwire::journal
