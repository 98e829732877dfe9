#include "journal/summary.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "fanwire/replica.hpp"
#include "journal/epochs.hpp"

namespace fanwire::journal {
namespace {

[[noreturn]] void fail_for_lost_keys(const KeyDictionary& keys) {
  base::fail(
      "the names of the keys from number {} on are lost: the stream's file 'keys' is damaged or "
      "missing",
      keys.size());
}

}  // namespace

bool can_add(const KeyDictionary& keys, const Record& key_record) {
  const std::string_view text = as_text(key_record.payload());
  return !text.empty() && text.size() <= key_bytes_max && keys.has_room_for(text);
}

Summary::Stop Summary::advance(SegmentCache& segments, Place limit, KeyDictionary* keys) {
  for (;;) {
    // A new stream's summary stands in segment 0, which never exists.
    const SegmentNumber number = segment_of(mark.place);
    if (const auto segment = segments.find(number)) {
      const Stop stop = advance_within(*segment, limit, keys);
      if (stop != Stop::end_mark) return stop;
    }
    const Place start = place_at(number + 1, first_record_offset);
    if (start > limit) return Stop::limit;
    const auto next = segments.find(number + 1);
    if (!next) return Stop::end_mark;
    if (next->first_sequence() > mark.sequence && segments.directory().is_replica())
      note_leap(next->first_sequence());
    mark = {start, next->first_sequence()};
  }
}

Summary::Stop Summary::advance_within(const Segment& segment, Place limit, KeyDictionary* keys) {
  const std::uint64_t end = limit - place_at(segment.number(), 0);
  std::uint32_t offset = offset_of(mark.place);
  std::uint64_t messages = 0;
  TimeNs latest = time;
  bool keyless = had_keyless;
  const auto stop_for = [&](Stop reason) {
    count_messages(messages);
    mark.place = place_at(segment.number(), offset);
    time = latest;
    had_keyless = keyless;
    return reason;
  };
  while (offset < end) {
    // The file was cut short, which readers report when they come to it.
    if (offset + sizeof(Record) > segment.size()) return stop_for(Stop::end_mark);
    if (keys != nullptr) {
      const Found found = examine(segment.bytes(), offset);
      if (found != Found::record) {
        return stop_for(found == Found::nothing ? Stop::open_end : Stop::damage);
      }
    }
    const Record& record = segment.record(offset);
    __builtin_prefetch(segment.data() + offset + 2048);
    if (offset + record.stride() > end) break;
    if (Record::is_message(record.head)) [[likely]] {
      if (keys != nullptr && record.key >= keys->size()) fail_for_lost_keys(*keys);
      ++messages;
      keyless |= record.key == 0;
      latest = record.time;
    } else if (record.kind() == RecordKind::end) {
      return stop_for(Stop::end_mark);
    } else {
      count_messages(std::exchange(messages, 0));
      apply(record);
      if (keys != nullptr && record.kind() == RecordKind::key && record.key >= keys->size()) {
        if (record.key > keys->size() || !can_add(*keys, record)) fail_for_lost_keys(*keys);
        keys->add(as_text(record.payload()));
      }
    }
    offset += record.stride();
  }
  return stop_for(Stop::limit);
}

void Summary::count_messages(std::uint64_t count) {
  mark.sequence += count;
  if (const auto source = sources_.find(current_source_); source != sources_.end()) {
    source->second.next_number += count;
  }
}

void Summary::note_leap(Sequence to) {
  leapt_to = to;
  had_keyless = true;  // For all that it knows.
}

void Summary::apply(const Record& record) {
  const auto [first, second] = values_of(record);
  switch (record.kind()) {
    case RecordKind::message:
      had_keyless = true;
      if (record.payload().size() == sizeof(leapt_to)) leapt_to = body_of<Sequence>(record);
      break;
    case RecordKind::key:
      key_count = std::max(key_count, record.key + 1);
      break;
    case RecordKind::gap:
      if (const auto source = sources_.find(current_source_); source != sources_.end()) {
        source->second.next_number = body_of<GapBody>(record).end();
      }
      break;
    case RecordKind::source:
      begin_source(second, body_of<std::uint64_t>(record));
      break;
    case RecordKind::note:
      if (const std::string name(first); second.empty()) {
        notes_.erase(name);
      } else {
        notes_[name] = second;
      }
      break;
    case RecordKind::epoch:
      add_epoch(body_of<Epoch>(record));
      break;
    case RecordKind::run:
      run = {std::string(as_text(record.payload())), record.key != 0};
      break;
    default:
      break;
  }
}

void Summary::add_epoch(const Epoch& epoch) {
  if (std::find(epochs.begin(), epochs.end(), epoch) != epochs.end()) return;
  if (epochs.size() == epochs_max) epochs.erase(epochs.begin());
  epochs.push_back(epoch);
}

void Summary::begin_source(std::string_view name, std::uint64_t next_number) {
  current_source_ = name;
  if (name.empty() || next_number == source_finished) {
    sources_.erase(current_source_);
    return;
  }
  sources_[current_source_] = {next_number, ++turns_};
  if (sources_.size() > sources_max) {
    sources_.erase(std::min_element(sources_.begin(), sources_.end(), [](auto& a, auto& b) {
      return a.second.turn < b.second.turn;
    }));
  }
}

void Summary::follow(const Original& original) {
  epochs.clear();
  for (const Epoch& epoch : original.epochs) add_epoch(epoch);
  notes_ = original.notes;
  if (mark.sequence >= original.first_seq) return;
  mark.sequence = original.first_seq;
  current_source_.clear();
  note_leap(original.first_seq);
}

void Summary::forget_sources() {
  sources_.clear();
  current_source_.clear();
}

std::pair<std::string_view, std::uint64_t> Summary::current_source() const {
  const auto source = sources_.find(current_source_);
  if (source == sources_.end()) return {};
  return {source->first, source->second.next_number};
}

Recovered Summary::recovered() const {
  Recovered recovered{{}, notes_};
  for (const auto& [name, source] : sources_) recovered.sources[name] = source.next_number;
  return recovered;
}

void Summary::list_records(const std::function<void(const Control&)>& visit) const {
  std::map<std::uint64_t, Control> by_turn;
  for (const auto& [name, source] : sources_) {
    by_turn.emplace(source.turn, source_record(name, source.next_number));
  }
  for (const auto& [turn, record] : by_turn) visit(record);
  if (!sources_.contains(current_source_)) visit(source_record({}, 0));
  for (const auto& [name, value] : notes_) visit(note_record(name, value));
  for (const Epoch& epoch : epochs) visit(epoch_record(epoch));
  if (had_keyless)
    visit({RecordKind::message, 0, leapt_to == 0 ? Bytes{} : base::bytes_of(leapt_to)});
  if (run) visit({RecordKind::run, run->synced ? 1U : 0U, {}, run->boot_id});
}

}  // namespace fanwire::journal
