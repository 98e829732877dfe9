#include "stream/sequencer.hpp"

namespace fanwire::stream {

Sequencer::Sequencer(detail::AppendPoint& point, journal::Writer& writer,
                     journal::KeyDictionary& keys, fanout::Fanout& fanout, SharedState& shared,
                     journal::Committer* committer) noexcept
    : point_(point),
      writer_(writer),
      keys_(keys),
      shard_(committer == nullptr ? fanout.sequencers_shard() : nullptr),
      unusual_(shard_ == nullptr),
      fanout_(fanout),
      shared_(shared),
      committer_(committer),
      selected_at_(writer.next_sequence()),
      renumbered_at_(selected_at_) {
  own_.name.reserve(key_bytes_max);
  point_.key_count = keys_.size();
  update_limit();
}

// With no room left, a Batch's next message comes to make_room, which names the source first.
void Sequencer::update_limit() noexcept {
  point_.limit = selected_ == journalled_ && !diverted_ ? writer_.limit() : point_.next;
}

void Sequencer::note_renumbering() noexcept {
  renumbered_at_.store(writer_.next_sequence(), std::memory_order_relaxed);
}

void Sequencer::commit() noexcept {
  if (point_.next == point_.burst) return;
  detail::commit_record(point_.burst);
  deliver();
}

void Sequencer::deliver_unusually(journal::Mark tail) noexcept {
  if (committer_ != nullptr) {
    committer_->wake();
  } else {
    fanout_.deliver(tail);
  }
  // An open batch has its own copy of the limit, so the next one acts on it.
  diverted_ = must_end_segment() || shared_.journal.broken;
  update_limit();
}

void Sequencer::ask_to_end(journal::SegmentNumber segment) noexcept {
  segment_to_end_ = segment;
  unusual_ = true;
}

bool Sequencer::must_end_segment() noexcept {
  if (segment_to_end_ == writer_.segment()) return writer_.can_roll_at_once();
  // A request that this undoes is made again a second later.
  if (shard_ != nullptr) unusual_ = false;
  return false;
}

void Sequencer::end_segment() noexcept {
  if (roll() == Status::ok) deliver();
  update_limit();
}

Status Sequencer::roll() noexcept {
  const TimeNs last_time = writer_.last_time();
  commit();
  const Status status = writer_.roll(last_time);
  // Each segment names its source, so that a feed's numbers outlive the earlier ones.
  if (status != Status::ok) return status;
  if (!selected_->name.empty()) journalled_ = nullptr;
  diverted_ = false;
  return Status::ok;
}

Status Sequencer::reserve(std::size_t stride) noexcept {
  if (shared_.journal.broken) return Status::journal_failed;
  const journal::Control source = journal::source_record(selected_->name, selected_->next_number);
  if (must_end_segment() ||
      !writer_.has_room(stride + (selected_ != journalled_ ? source.aligned_stride_max() : 0))) {
    const Status status = roll();
    if (status != Status::ok) return status;
  }
  if (selected_ != journalled_) {
    select(selected_);  // Brings its number, which the record points to, up to date.
    writer_.append(source);
  }
  journalled_ = selected_;
  update_limit();
  return Status::ok;
}

Status Sequencer::append(const journal::Control& record) noexcept {
  const Status status = reserve(record.aligned_stride_max());
  if (status == Status::ok) writer_.append(record);
  return status;
}

Status Sequencer::make_room(KeyId key, std::size_t size) noexcept {
  if (size > payload_bytes_max) return Status::payload_too_large;
  if (static_cast<std::uint32_t>(key) >= keys_.size()) return Status::unknown_key;
  return reserve(journal::Record::stride_for(size));
}

Status Sequencer::define_key(std::string_view text, KeyId& id) noexcept {
  if (text.size() > key_bytes_max) return Status::key_too_long;
  // The tables grow beyond what was prepared, where a failure to allocate could not be reported.
  constexpr std::uint32_t keys_per_look = 256;
  const bool grows = keys_.size() % keys_per_look == 0;
  if (!keys_.has_room_for(text) || (grows && !fanout_.has_headroom()) || !keys_.reserve())
    return Status::too_many_keys;
  const Status status = append({journal::RecordKind::key, keys_.size(), {}, text});
  if (status != Status::ok) return status;
  id = keys_.add(text);
  if (keys_.wants_preparing()) fanout_.expect_more_keys();
  point_.key_count = keys_.size();
  return Status::ok;
}

Status Sequencer::begin_source(std::string_view name, std::uint64_t next_number) noexcept {
  if (name.size() > key_bytes_max) return Status::key_too_long;
  own_.name = name;
  own_.next_number = next_number;
  selected_at_ = writer_.next_sequence();
  journalled_ = nullptr;
  note_renumbering();
  update_limit();
  return reserve(0);
}

Status Sequencer::append_gap(std::uint64_t first_number, std::uint64_t count) noexcept {
  if (count == 0) return Status::ok;
  const journal::GapBody gap{first_number, count};
  const Status status = append({journal::RecordKind::gap, 0, base::bytes_of(gap)});
  if (status != Status::ok) return status;
  note_renumbering();
  own_.next_number = first_number + count;
  selected_at_ = writer_.next_sequence();
  return Status::ok;
}

Status Sequencer::append_note(std::string_view name, std::string_view value) noexcept {
  if (name.size() > key_bytes_max) return Status::key_too_long;
  if (value.size() > payload_bytes_max) return Status::payload_too_large;
  const Status status = append(journal::note_record(name, value));
  if (status == Status::ok && name == incremental_note) shared_.incremental = !value.empty();
  return status;
}

void Sequencer::select(Source* source) noexcept {
  const Sequence now = writer_.next_sequence();
  selected_->next_number += now - std::exchange(selected_at_, now);
  if (source == nullptr) source = &own_;
  if (std::exchange(selected_, source) != source) note_renumbering();
  update_limit();
}

void Sequencer::finish(Source& source) noexcept {
  source.next_number = journal::source_finished;
  journalled_ = nullptr;
  select(&source);
  // On a full disk the source stays in the journal's list, which only costs its place there.
  if (reserve(0) == Status::ok) commit();
  journalled_ = nullptr;
  select(nullptr);
}

}  // namespace fanwire::stream
