// Decides what becomes of each packet: journal it, hold it, or drop it.
#pragma once

#include <algorithm>
#include <list>
#include <set>

#include "feed/feed_writer.hpp"
#include "feed/sessions.hpp"
#include "port/port.hpp"

namespace fanwire::feed {

/// The logic of FeedHandler, whose comments describe these calls. Files share it.
class Arbiter {
 public:
  using Instant = std::chrono::nanoseconds;

  /// How often a journal that refuses messages is tried again.
  static constexpr auto retry_period = std::chrono::milliseconds(100);

  Arbiter(FeedWriter& writer, FeedOptions options);

  void on_datagrams(std::span<const port::Datagram> burst);
  void on_timer() {
    if (waits()) [[unlikely]] {
      settle(options_.clock());
    }
  }
  [[nodiscard]] std::optional<std::chrono::nanoseconds> due_in() const;
  Status finish();
  /// Offers a journal that has refused packets those that wait, now and not by the clock.
  Status retry();
  Status status() const noexcept { return status_; }

  /// Names sessions that began while their line was being captured, so that a late start is a gap.
  void expect_from_start(std::set<std::string> sessions) { from_start_ = std::move(sessions); }

 private:
  /// A packet that came early. With no messages, it only shows that there is a hole before it.
  struct Held {
    std::uint32_t count = 0;
    TimeNs time = 0;
    Instant arrived = {};
    std::vector<std::byte> blocks;
  };

  /// A session with its held packets, by first number.
  struct Lane {
    Session* session = nullptr;
    std::map<std::uint64_t, Held> held = {};
    // The rest is for a lane that waits to become the current one.
    Instant since = {};
    std::uint64_t packets = 0;
    std::uint64_t messages = 0;
    std::uint64_t heard_before = 0;  // `heard_` at `since`.
    bool extended = false;
  };

  [[nodiscard]] bool waits() const noexcept { return !current_.held.empty() || !rivals_.empty(); }
  [[nodiscard]] bool is_full() const noexcept { return held_bytes_ > options_.held_bytes_max; }

  std::span<const port::Datagram> write_in_order(std::span<const port::Datagram> burst);
  void place(const port::Datagram& datagram);
  void place_current(Packet packet, TimeNs time);
  void place_rival(Session& session, const Packet& packet, TimeNs time);
  void drop_passed(const Session& session, Packet& packet, TimeNs time);
  void report_late(const Session& session, std::uint64_t first, std::uint64_t end,
                   std::uint64_t late, TimeNs time);
  void hold(Lane& lane, const Packet& packet, TimeNs time);
  void unhold_first(Lane& lane);
  void make_room();

  void settle(Instant now);
  void release(Instant arrived_by);
  void update_flowing();

  [[nodiscard]] bool is_successor(const Lane& rival) const;
  [[nodiscard]] Instant deadline_of(const Lane& rival) const;
  [[nodiscard]] bool is_convincing(const Lane& rival) const;
  void judge_first_rival(std::optional<Instant> extend_from);
  void drop_first_rival();

  bool write(Packet& packet, TimeNs time);
  bool skip_to(std::uint64_t number);
  bool begin_source();
  bool save_session();
  bool succeeded(Status status);

  FeedWriter& writer_;
  Tally& tally_;
  FeedOptions options_;
  Sessions sessions_;
  std::set<std::string> from_start_;
  /// The current session while its next packet can go straight to the journal, or else null.
  Session* flowing_ = nullptr;
  /// Signs of life from current sessions.
  std::uint64_t heard_ = 0;
  Lane current_;
  std::list<Lane> rivals_;  // In order of arrival.
  std::size_t held_bytes_ = 0;
  std::string saved_note_;
  TimeNs noted_send_time_ = 0;
  Status status_ = Status::ok;
  Instant retry_at_ = {};
  bool failure_logged_ = false;
};

}  // namespace fanwire::feed
