#include "journal/checkpoint.hpp"

#include <fcntl.h>

namespace fanwire::journal {
namespace {

constexpr const char* checkpoint_file = Directory::checkpoint_file;
constexpr const char* keys_file = "keys";

void append(std::vector<std::byte>& file, const Control& record, TimeNs time = 0) {
  const std::size_t offset = file.size();
  file.resize(offset + record.stride());
  record.write(&file[offset], 0, time, 0);
}

/// Visits a file's records from `offset` up to the first bad one, and returns their end.
template <class Visit>
std::size_t read_records(const base::Fd& file, Visit&& visit, std::size_t offset = 0) {
  const std::size_t size = file ? file.size() : 0;
  if (size <= offset) return offset;
  const base::Mapping mapping(file, size, base::Access::read);
  while (examine({mapping.data(), size}, offset) == Found::record) {
    const Record& record = Record::at(mapping.data() + offset);
    visit(record);
    offset += record.stride();
  }
  return offset;
}

}  // namespace

std::optional<Summary> Checkpoint::load(KeyDictionary& keys) {
  // This file first: a running engine stores keys before the checkpoint that counts them.
  Summary summary;
  bool whole = false;
  loaded_ = directory_.open_file(checkpoint_file, O_RDONLY);
  read_records(loaded_, [&](const Record& record) {
    summary.apply(record);
    whole = record.kind() == RecordKind::end && is_possible(body_of<Mark>(record));
    if (whole) {
      summary.mark = body_of<Mark>(record);
      summary.time = record.time;
      summary.key_count = record.key;
    }
  });
  const auto add_key = [&](const Record& record) {
    if (record.key == keys.size() && can_add(keys, record)) keys.restore(as_text(record.payload()));
  };
  stored_key_bytes_ =
      read_records(directory_.open_file(keys_file, O_RDONLY), add_key, stored_key_bytes_);
  keys.end_restoring();
  stored_key_count_ = keys.size();
  promised_ = summary.mark.sequence;
  if (!whole || keys.size() < summary.key_count) return std::nullopt;
  return summary;
}

std::vector<Epoch> Checkpoint::replica_epochs() const {
  std::vector<Epoch> epochs;
  read_records(directory_.open_file(Directory::replica_file, O_RDONLY),
               [&](const Record& record) { epochs.push_back(body_of<Epoch>(record)); });
  return epochs;
}

void Checkpoint::store_replica_epochs(std::span<const Epoch> epochs) const {
  std::vector<std::byte> content;
  for (const Epoch& epoch : epochs) append(content, epoch_record(epoch));
  directory_.replace_file(Directory::replica_file, content);
}

bool Checkpoint::replaced() const {
  return loaded_ ? loaded_.deleted() : bool{directory_.open_file(checkpoint_file, O_RDONLY)};
}

void Checkpoint::store(const Summary& summary, const KeyDictionary& keys) {
  loaded_ = {};
  std::vector<std::byte> content;
  // The first time in any case, as a killed engine may have left keys that it never flushed.
  if (stored_key_count_ < summary.key_count || !keys_flushed_) {
    constexpr std::size_t chunk_bytes = std::size_t{1} << 18;
    const base::Fd file = directory_.open_file(keys_file, O_WRONLY | O_CREAT);
    std::size_t size = stored_key_bytes_;
    for (std::uint32_t id = stored_key_count_; id < summary.key_count; ++id) {
      append(content, {RecordKind::key, id, {}, keys.name(id)});
      if (content.size() >= chunk_bytes || id + 1 == summary.key_count) {
        file.write_at(size, content, directory_.path_of(keys_file));
        size += content.size();
        content.clear();
      }
    }
    directory_.flush(file);
    if (!keys_flushed_) directory_.flush(directory_.fd());
    keys_flushed_ = true;
    stored_key_count_ = std::max(stored_key_count_, summary.key_count);
    stored_key_bytes_ = size;
  }
  summary.list_records([&](const Control& record) { append(content, record); });
  append(content, {RecordKind::end, summary.key_count, base::bytes_of(summary.mark)}, summary.time);
  directory_.replace_file(checkpoint_file, content);
}

}  // namespace fanwire::journal
