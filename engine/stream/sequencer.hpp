#pragma once

#include "fanout/fanout.hpp"
#include "fanwire/stream.hpp"
#include "journal/writer.hpp"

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
  Sequencer(detail::AppendPoint& point, journal::Writer& writer, journal::KeyDictionary& keys,
            fanout::Fanout& fanout) noexcept;

  /// The open burst must be committed.
  void deliver() noexcept { fanout_.deliver(writer_.end_burst()); }

  Status make_room(KeyId key, std::size_t size) noexcept;
  [[nodiscard]] std::optional<KeyId> find_key(std::string_view text) const noexcept {
    return keys_.find(text);
  }
  Status define_key(std::string_view text, KeyId& id) noexcept;
  Status begin_source(std::string_view name, std::uint64_t next_number) noexcept;
  Status append_gap(std::uint64_t first_number, std::uint64_t count) noexcept;
  Status append_note(std::string_view name, std::string_view value) noexcept;

  /// Messages come from `source` until the next call; null is the stream's own caller.
  /// No batch may be open.
  void select(Source* source) noexcept;
  /// Tells the journal that a source which is not selected will not be back.
  void finish(Source& source) noexcept;

 private:
  Status reserve(std::size_t stride) noexcept;
  Status append(const journal::Control& record) noexcept;
  void commit() noexcept;
  void update_limit() noexcept;

  detail::AppendPoint& point_;
  journal::Writer& writer_;
  journal::KeyDictionary& keys_;
  fanout::Fanout& fanout_;

  Source own_;
  Source* selected_ = &own_;
  const Source* journalled_ = nullptr;  // The one that the journal last named.
  Sequence selected_at_;
};

}  // namespace fanwire::stream
