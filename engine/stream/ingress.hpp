#pragma once

#include <mutex>

#include "base/events.hpp"
#include "ring/publish_ring.hpp"
#include "stream/sequencer.hpp"

namespace fanwire::stream {

/// What wakes a sequencer that sleeps in Engine::run.
struct Alarm {
  Alarm() { epoll.add(event, base::Epoll::signals); }

  base::Epoll epoll;
  base::Fd event = base::make_eventfd();
};

/// The engine's end of one publisher's ring.
struct Inlet {
  Inlet(const base::Fd& memory, base::Fd its_event, Alarm& its_alarm);
  Inlet(const Inlet&) = delete;
  Inlet& operator=(const Inlet&) = delete;
  ~Inlet() { alarm.epoll.remove(event); }

  /// Whether a refused message may be tried now.
  [[nodiscard]] bool take_try() noexcept;
  /// Unless that must wait. True if there was news.
  bool tell_refusal() noexcept;

  ring::PublishRing ring;
  ring::PublishCursor cursor;

  /// Under Sync::always, the publisher is told of `cursor` once the tail has come to `sequence`.
  struct Receipt {
    ring::PublishCursor cursor;
    Sequence sequence;
  };
  std::optional<Receipt> due;  ///< It stays as it is, or a busy publisher would never be told.
  std::optional<Receipt> due_next;

  /// Messages that the last engine journalled, but was killed before it could say so.
  std::uint64_t repeats = 0;
  Source source;
  Status refusal = Status::ok;
  bool refusal_is_untold = false;  ///< It waits for the receipts of all before it.
  std::uint32_t tried = 0;         ///< See PublishHeader::try_asked.
  bool broken = false;
  bool was_idle = true;
  bool asked_to_wake = false;
  base::Fd event;
  Alarm& alarm;

  std::atomic<bool> hung_up{false};   ///< The publisher has gone.
  std::atomic<bool> finished{false};  ///< The sequencer has let go of it.
};

/// Copies what other processes publish into the journal.
class Ingress {
 public:
  Ingress(Stream& stream, Sequencer& sequencer, Alarm& alarm, const Recovered& recovered,
          const SharedState& shared);

  // For the housekeeper.

  /// Null while the publisher's last connection is still being drained. Throws Error.
  [[nodiscard]] Inlet* attach(std::uint64_t id, const base::Fd& memory, base::Fd event);
  /// What it has already committed is still journalled.
  void hang_up(Inlet& inlet) noexcept;
  /// Frees the inlets that the sequencer has finished with, and says whether any is still to come.
  bool reap();
  [[nodiscard]] std::uint64_t malformed() const noexcept { return malformed_.value(); }

  // For the sequencer.

  std::size_t poll() noexcept;
  /// Under Sync::always: tells publishers what has reached the disk. `poll` does it too.
  void send_receipts() noexcept;
  /// Asks publishers to wake the sequencer.
  void park() noexcept;
  /// After `park` and an empty `poll`. Empty if all new work will wake the sequencer.
  [[nodiscard]] std::optional<std::chrono::milliseconds> longest_sleep() const noexcept;
  void unpark() noexcept;

 private:
  static constexpr std::size_t publishers_max = 1024;

  void update_inlets() noexcept;
  std::size_t drain(Inlet& inlet, std::uint64_t word) noexcept;
  Status copy(Batch& batch, const Inlet& inlet, std::uint64_t word) noexcept;

  Stream& stream_;
  Sequencer& sequencer_;
  Alarm& alarm_;
  const Recovered& recovered_;
  const SharedState& shared_;
  bool synced_;
  std::vector<Inlet*> active_;
  Counter malformed_;

  std::atomic<bool> changed_{false};
  std::mutex mutex_;
  std::vector<Inlet*> arrivals_;
  std::map<std::uint64_t, std::unique_ptr<Inlet>> by_id_;  // The housekeeper's.
};

}  // namespace fanwire::stream
