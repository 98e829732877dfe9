// Reading a hosted stream's records by sequence, as for repairs.
#pragma once

#include <memory>
#include <optional>

#include "fanwire/message.hpp"
#include "fanwire/stream.hpp"

namespace fanwire {

/// A record that stands between messages. Its text is valid as long as a Message would be.
struct StoredControl {
  enum class Kind : std::uint8_t { source, note, gap };
  Kind kind = Kind::source;
  std::string_view name = {};   ///< Of a source or a note.
  std::string_view value = {};  ///< Of a note.
  std::uint64_t number = 0;     ///< A source's next number, or the first that a gap lacks.
  std::uint64_t count = 0;      ///< Of a gap.
};

/// It sees what subscribers can, and checks each record. One thread at a time may call it, and what
/// it returns is valid until the next call. It may wait for the disk to read old records.
///
/// A step forwards costs nanoseconds, and a jump among recent messages a microsecond once it has
/// walked them; a jump further back goes by the index, in some ten microseconds.
class JournalReader {
 public:
  /// It must be destroyed before the stream is closed.
  explicit JournalReader(Stream& stream);
  JournalReader(JournalReader&& other) noexcept;
  JournalReader& operator=(JournalReader&& other) noexcept;
  ~JournalReader();

  /// Empty if it is still to come, removed or damaged. Throws Error if a file cannot be opened.
  [[nodiscard]] std::optional<Message> read(Sequence sequence);
  /// In order, those that stand just before that message, which may be the next to come.
  [[nodiscard]] std::span<const StoredControl> controls_before(Sequence sequence);
  /// The oldest message that the journal holds, or the next to come.
  [[nodiscard]] Sequence first_sequence();

  /// Notes where the journal ends now, at next to no cost. A first jump among recent messages walks
  /// only from the last such place, and otherwise over all that the index has yet to reach.
  void note_end();

  /// Lets go of the one segment that it holds, whose disk retention could not free meanwhile.
  void rest() noexcept;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace fanwire
