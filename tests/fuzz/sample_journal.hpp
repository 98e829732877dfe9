// A small synthetic journal that our own engine writes, and edits to it that can keep its checksums
// true.
#pragma once

#include <fstream>
#include <map>
#include <sstream>

#include "choices.hpp"
#include "fanwire/fanwire.hpp"
#include "feed_stream.hpp"
#include "fuzz.hpp"
#include "journal/index_format.hpp"

namespace fanwire::fuzz {

inline constexpr const char* sample_stream = "s";
inline constexpr Sequence sample_messages = 3400;
inline constexpr TimeNs sample_start = 1'500'000'000'000'000'000;

/// Rare enough for the index to be worth using. The last ones appear late.
inline std::string key_of(Sequence sequence) {
  if (sequence % 500 == 0) return {};
  return "K" + std::to_string(sequence % (sequence < 3000 ? 20 : 23));
}

inline std::string payload_of(Sequence sequence) {
  return std::to_string(sequence) + std::string(16 + sequence % 9, '.');
}

class SampleJournal {
 public:
  /// What an edit can aim at.
  enum Part : std::uint8_t {
    segment_header,
    message,
    control,
    checkpoint_record,
    key_record,
    block,
    signpost,
    bucket,
    postings,
    cursor_slot,
    signature,
    parts
  };
  enum Edit : std::uint8_t { set_byte, set_word, set_long, add, zero, cut, remove, age, edits };

  SampleJournal() {
    const ScratchDir dir;
    const std::filesystem::path folder = dir.path() / sample_stream;
    Sequence next = 1;
    for (const Sequence last : {Sequence{1700}, Sequence{1740}, sample_messages}) {
      Engine engine({.dir = dir.path(), .log = no_log});
      Stream& stream = engine.open(sample_stream, {.segment_bytes = segment_bytes_min});
      if (next == 1701) old_checkpoint_ = read(folder / "checkpoint");
      for (; next <= last; ++next) write_message(stream, next);
    }
    Subscriber reader(sample_stream,
                      {.from = Position::sequence(900), .cursor = "c", .dir = dir.path()});
    reader.commit(1000);
    for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
      if (entry.is_regular_file()) add_file(entry.path().lexically_relative(folder), read(entry));
    }
    for (const auto& of_a_part : targets_) require(!of_a_part.empty(), "the sample has every part");
  }

  /// Writes it with the edits that are chosen. True if any has a true checksum, and so may be
  /// believed.
  bool write(const std::filesystem::path& folder, Choices& choices) const {
    Files files = files_;
    bool forged = false;
    while (choices.more()) forged = edit(files, choices) || forged;
    std::filesystem::create_directories(folder / "cursors");
    for (const auto& [name, content] : files) std::ofstream(folder / name) << content;
    return forged;
  }

 private:
  using Files = std::map<std::string, std::string>;
  using Block = journal::Block;
  using Record = journal::Record;
  struct Target {
    std::string file;
    std::size_t at;
    std::size_t size;
  };

  static std::string read(const std::filesystem::path& path) {
    return (std::ostringstream() << std::ifstream(path).rdbuf()).str();
  }
  template <class Plain>
  static Plain load(const std::string& file, std::size_t at) {
    Plain value{};
    if (at < file.size()) file.copy(reinterpret_cast<char*>(&value), sizeof(value), at);
    return value;
  }
  static void store(std::string& file, std::size_t at, std::string_view bytes) {
    if (at < file.size()) bytes.copy(&file[at], file.size() - at);
  }
  static Bytes part_of(const std::string& file, std::size_t at, std::size_t size) {
    return as_bytes(std::string_view(file).substr(std::min(at, file.size()), size));
  }

  static void write_message(Stream& stream, Sequence sequence) {
    Batch batch = stream.batch(sample_start + static_cast<TimeNs>(sequence));
    if (sequence % 800 == 1) check(batch.begin_source("feed", 2 * sequence));
    if (sequence % 800 == 400) check(batch.gap(2 * sequence - 399, 3));
    if (sequence % 1700 == 2) check(batch.note("name", "value"));
    check(batch.publish(key_of(sequence), payload_of(sequence)));
  }

  void add_file(const std::string& name, std::string content) {
    const auto add_target = [&](Part part, std::size_t at, std::size_t size) {
      targets_.at(part).push_back({name, at, size});
    };
    const auto add_records = [&](Part part, std::size_t at) {
      for (Record record{}; (record = load<Record>(content, at)).head != 0; at += record.stride()) {
        add_target(part == control && Record::is_message(record.head) ? message : part, at,
                   Record::stride_for(record.length()));
      }
      return at;
    };
    if (name.ends_with(".segment")) {
      add_target(segment_header, 0, sizeof(journal::SegmentHeader));
      content.resize(add_records(control, journal::first_record_offset) + 256);
    } else if (name.ends_with(".index")) {
      const auto first = load<Block>(content, 0);
      add_target(block, 0, sizeof(Block));
      add_target(signpost, sizeof(Block), first.buckets_offset() - sizeof(Block));
      for (std::size_t at = first.buckets_offset(); at < first.postings_offset(); at += 8)
        add_target(bucket, at, 8);
      for (std::size_t at = first.postings_offset(); at < first.size(); at += 48)
        add_target(postings, at, 48);
    } else if (name == "checkpoint" || name == "keys") {
      add_records(name == "keys" ? key_record : checkpoint_record, 0);
    } else if (name == "stream") {
      add_target(signature, 0, content.size());
    } else {
      for (const std::size_t at : {0U, 512U}) add_target(cursor_slot, at, 64);
    }
    files_[name] = std::move(content);
  }

  bool edit(Files& files, Choices& choices) const {
    const auto part = static_cast<Part>(choices.below(parts));
    const auto how = static_cast<Edit>(choices.below(edits));
    const bool sealed = choices.below(2) != 0 && how <= zero;
    const Target& target = targets_[part][choices.take<std::uint16_t>() % targets_[part].size()];
    const std::size_t at = target.at + choices.below(target.size);
    const std::size_t word = at - (at - target.at) % 4;
    const auto value = choices.take<std::uint64_t>();
    std::string& file = files[target.file];
    if (how == set_byte) store(file, at, plain(value).substr(0, 1));
    if (how == set_word) store(file, word, plain(value).substr(0, 4));
    if (how == set_long) store(file, word, plain(value));
    if (how == add) {
      const auto sum = load<std::uint32_t>(file, word) + static_cast<std::uint8_t>(value) - 128U;
      store(file, word, plain(sum));
    }
    if (how == zero) store(file, word, std::string(value % 8192, '\0'));
    if (how == cut) file.resize(std::min(at, file.size()));
    if (sealed) seal(part, file, target.at);
    if (how == remove) files.erase(target.file);
    if (how == age) files["checkpoint"] = old_checkpoint_;  // As a killed engine leaves it.
    // The signature has no checksum.
    return sealed || (part == signature && how <= zero);
  }

  static void seal(Part part, std::string& file, std::size_t at) {
    if (part == segment_header) {
      store(file, offsetof(journal::SegmentHeader, crc),
            plain(load<journal::SegmentHeader>(file, 0).expected_crc()));
    } else if (part == cursor_slot) {
      store(file, at, plain(journal::crc32c(part_of(file, at + 4, 60))));
    } else if (part >= block && part <= postings) {
      seal_index(file);
    } else if (const auto record = load<Record>(file, at);
               part != signature && at + Record::stride_for(record.length()) <= file.size()) {
      const auto crc = detail::crc_of_header(record.head, record.key, record.index, record.time);
      const std::byte* const payload = as_bytes(file).data() + at + sizeof(Record);
      store(file, at + offsetof(Record, crc),
            plain(detail::crc_with_payload(crc, payload, record.length())));
    }
  }

  static void seal_index(std::string& file) {
    auto header = load<Block>(file, 0);
    header.signposts_crc =
        journal::crc32c(part_of(file, sizeof(Block), header.buckets_offset() - sizeof(Block)));
    header.crc = header.header_crc();
    store(file, 0, plain(header));
    std::size_t first = 0;
    for (std::uint32_t i = 0; header.bucket_bits < 10 && i <= header.numbering_bucket(); ++i) {
      const std::size_t at = header.buckets_offset() + i * sizeof(Block::Bucket);
      auto entry = load<Block::Bucket>(file, at);
      entry.crc = header.bucket_crc(
          i, part_of(file, header.postings_offset() + first * Block::posting_bytes,
                     (entry.end - first) * Block::posting_bytes));
      store(file, at, plain(entry));
      first = entry.end;
    }
  }

  Files files_;
  std::string old_checkpoint_;
  std::array<std::vector<Target>, parts> targets_;
};

}  // namespace fanwire::fuzz
