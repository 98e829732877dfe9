// A copy of a stream whose origin is another engine.
#pragma once

#include <vector>

#include "fanwire/engine.hpp"

namespace fanwire {

/// What a replica must know of the stream that it copies, before it takes any of its records.
struct Original {
  std::uint64_t stream_id = 0;
  std::vector<Epoch> epochs = {};  ///< Oldest first, and never empty.
  /// The replica goes on from here at the earliest. Its readers get a gap for what it leaps.
  Sequence first_seq = 1;
  /// Why the original lacks what is leapt: it is removed, or damaged.
  Gap::Cause leap_cause = Gap::Cause::removed;
  /// Taken only where the records cannot tell them: at the start, and after a leap or a fork.
  std::map<std::string, std::string, std::less<>> notes = {};
};

/// How a replica stands to an Original.
struct Kinship {
  enum class Kind : std::uint8_t {
    same,       ///< The same epochs.
    forked,     ///< The original has new epochs, which the replica takes when it is opened again.
    stale,      ///< The original lacks the replica's last epochs, so it must not be copied yet.
    unrelated,  ///< Another stream, such as one that was deleted and created again.
  };
  Kind kind = Kind::same;
  Sequence fork = 0;  ///< If forked: the first sequence that may name another message there.
};

/// Hosts a stream under its origin's id, epochs, sequences and times. Subscribers cannot tell it
/// from the origin, but it takes no publishers and never begins an epoch. It may be made and
/// destroyed on any thread while the engine runs, and never pauses the engine's other streams.
///
/// Its epochs are fixed while it is open, and its sequences have no holes. To take a fork or a
/// leap, close it and open it again: its subscribers go on as after any restart.
class Replica {
 public:
  /// Opens a replica as it is. Throws Error if there is none, or if the stream is an origin's.
  Replica(Engine& engine, std::string_view name, const StreamOptions& options);
  /// Creates it, or brings it into line with `original`: what it holds past a fork is set aside.
  /// Also throws Error if `original` is stale or unrelated.
  Replica(Engine& engine, std::string_view name, const StreamOptions& options,
          const Original& original);
  Replica(const Replica&) = delete;
  Replica& operator=(const Replica&) = delete;
  /// The engine must outlive it.
  ~Replica();

  /// Flushes it, after which it can only be destroyed. Unlike the destructor, it throws Error.
  void close();

  /// Append the origin's messages in order, with Stream::batch and each one's own time, and call
  /// Stream::poll when there are none. Notes go through the batch too.
  [[nodiscard]] Stream& stream() noexcept;
  [[nodiscard]] Kinship compare(const Original& original) const;
  /// The name of the source of its next message, if it knows of one.
  [[nodiscard]] std::string_view source() const noexcept;
  /// Why it would refuse the next segment's worth of records, such as a full disk.
  [[nodiscard]] Status stall() const noexcept;

  /// Passes on the original's Stream::settled_time, once all that it then held can be read here.
  /// Nothing else ends a range at a time after the last message.
  void settle(TimeNs time) noexcept;

  /// The control records that stand before its next message are about to come again, as at the
  /// start of a subscription. Those gaps that it already holds will be dropped.
  void expect_repeats();
  /// Use these two in place of the batch's own. They commit it.
  Status begin_source(Batch& batch, std::string_view name, std::uint64_t next_number) noexcept;
  Status gap(Batch& batch, std::uint64_t first_number, std::uint64_t count) noexcept;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace fanwire
