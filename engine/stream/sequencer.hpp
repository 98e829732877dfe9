#pragma once

#include "fanout/fanout.hpp"
#include "fanwire/stream.hpp"
#include "journal/committer.hpp"
#include "journal/writer.hpp"
#include "stream/protocol.hpp"

namespace fanwire::stream {

/// Who the messages come from, such as a feed's session or a publisher. The journal notes each
/// change of source, from which recovery learns how far each one had come.
struct Source {
  std::string name;
  std::uint64_t next_number = 0;  ///< Up to date whenever it is not the selected one.
};

/// All that publishing does besides writing a message in place, on the publishing thread.
class Sequencer {
 public:
  /// With a `committer`, or a `fanout` that has workers, this thread never fans out.
  Sequencer(detail::AppendPoint& point, journal::Writer& writer, journal::KeyDictionary& keys,
            fanout::Fanout& fanout, SharedState& shared, journal::Committer* committer) noexcept;

  /// The open burst must be committed.
  void deliver() noexcept {
    const journal::Mark tail = writer_.end_burst();
    // Relaxed: a hint, which the next burst would see in any case.
    if (unusual_.load(std::memory_order_relaxed)) [[unlikely]] {
      return deliver_unusually(tail);
    }
    shard_->deliver(tail);
  }
  /// For when it has nothing to publish. No batch may be open.
  void idle() noexcept {
    constexpr std::uint32_t polls_per_warming = 32;
    if (++idle_polls_ % polls_per_warming == 0) keys_.keep_warm(idle_polls_ / polls_per_warming);
    if (unusual_.load(std::memory_order_relaxed)) [[unlikely]] {
      if (must_end_segment()) end_segment();
      if (shard_ == nullptr) return;
    }
    shard_->run_commands();
  }
  /// A message is about to be appended. Followers hold its line, which can come back meanwhile.
  void expect_burst() const noexcept { detail::prefetch_for_write(point_.next); }
  /// From any thread: has the writer leave that segment soon, if it is still there.
  void ask_to_end(journal::SegmentNumber segment) noexcept;
  [[nodiscard]] Sequence next_sequence() const noexcept { return writer_.next_sequence(); }
  [[nodiscard]] Sequence renumbered_at() const noexcept {
    // Relaxed: it is stored before the commit of any message that it concerns.
    return renumbered_at_.load(std::memory_order_relaxed);
  }

  Status make_room(KeyId key, std::size_t size) noexcept;
  [[nodiscard]] std::optional<KeyId> find_key(std::string_view text) const noexcept {
    return keys_.find(text);
  }
  Status define_key(std::string_view text, KeyId& id) noexcept;
  Status begin_source(std::string_view name, std::uint64_t next_number) noexcept;
  Status append_gap(std::uint64_t first_number, std::uint64_t count) noexcept;
  Status append_note(std::string_view name, std::string_view value) noexcept;
  /// Adds a record to the open burst.
  Status append(const journal::Control& record) noexcept;
  void commit() noexcept;

  /// Messages come from `source` until the next call; null is the stream's own caller.
  /// No batch may be open.
  void select(Source* source) noexcept;
  /// The stream's own caller's, up to date. No burst may be open, and no publisher selected.
  [[nodiscard]] const Source& own_source() noexcept {
    select(nullptr);
    return own_;
  }
  [[nodiscard]] std::string_view own_name() const noexcept { return own_.name; }
  /// Before any record: the stream's own caller counts on in that source.
  void resume_source(std::string_view name, std::uint64_t next_number) {
    own_.name = name;
    own_.next_number = next_number;
  }
  /// Tells the journal that a source which is not selected will not be back.
  void finish(Source& source) noexcept;

 private:
  Status reserve(std::size_t stride) noexcept;
  Status roll() noexcept;
  void deliver_unusually(journal::Mark tail) noexcept;
  [[nodiscard]] bool must_end_segment() noexcept;
  void end_segment() noexcept;
  void update_limit() noexcept;
  void note_renumbering() noexcept;

  detail::AppendPoint& point_;
  journal::Writer& writer_;
  journal::KeyDictionary& keys_;
  fanout::Shard* shard_;       // Null if other threads fan out.
  std::atomic<bool> unusual_;  // It has no shard, or a segment to end.
  fanout::Fanout& fanout_;
  SharedState& shared_;
  journal::Committer* committer_;
  std::atomic<journal::SegmentNumber> segment_to_end_{0};
  std::uint32_t idle_polls_ = 0;
  bool diverted_ = false;  // The next message must come to `reserve`.

  Source own_;
  Source* selected_ = &own_;
  const Source* journalled_ = nullptr;  // The one that the journal last named.
  Sequence selected_at_;
  alignas(128) std::atomic<Sequence> renumbered_at_;  // Other threads poll it.
};

}  // namespace fanwire::stream
