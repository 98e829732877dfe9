// Decides what becomes of each packet: journal it, hold it, or drop it.
#pragma once

#include <algorithm>
#include <list>
#include <set>

#include "feed/doubts.hpp"
#include "feed/feed_writer.hpp"
#include "feed/line.hpp"
#include "feed/requester.hpp"

namespace fanwire::feed {

/// The logic of FeedHandler, whose comments describe these calls. Files share it.
class Arbiter {
 public:
  /// How often a journal that refuses messages is tried again.
  static constexpr auto retry_period = std::chrono::milliseconds(100);

  Arbiter(FeedWriter& writer, FeedOptions options);

  void on_datagrams(std::span<const port::Datagram> burst, std::size_t line = 0);
  [[nodiscard]] Bytes take_request() noexcept;
  void on_answers(std::span<const port::Datagram> burst, port::Endpoint server);
  void on_idle(std::size_t line);
  void on_timer();
  [[nodiscard]] std::optional<std::chrono::nanoseconds> due_in() const;
  Status finish();
  /// Offers a journal that has refused packets those that wait, now and not by the clock.
  Status retry();
  Status status() const noexcept { return status_; }

  /// Names sessions that began while their line was being captured, so that a late start is a gap.
  void expect_from_start(std::set<std::string> sessions) { from_start_ = std::move(sessions); }

 private:
  /// A session with its held packets.
  struct Lane {
    Session* session;
    HeldPackets held;
    /// The session has certainly got this far. Held packets beyond it are in doubt.
    std::uint64_t proven = 0;
    // The rest is for a lane that waits to become the current one.
    Instant since = {};
    std::uint64_t packets = 0;
    std::uint64_t messages = 0;
    std::uint64_t heard_before = 0;  // `heard_` at `since`.
    // The numbers of its first packet, and whether a different one has come.
    std::uint64_t opening_first = 0;
    std::uint64_t opening_end = 0;
    bool borne_out = false;
    bool extended = false;
    bool chosen = false;  // It only waits for the current session's requests.
  };

  /// Where a packet came from, and its Datagram::time.
  struct Arrival {
    std::size_t line = 0;
    TimeNs time = 0;
  };

  /// Which holes `release` gives up on.
  enum class GiveUp : std::uint8_t { none, overdue, all };

  [[nodiscard]] bool waits() const noexcept {
    return !current_.held.empty() || !rivals_.empty() || status_ != Status::ok;
  }
  [[nodiscard]] std::uint64_t reached() const noexcept {
    return current_.session == nullptr ? 0 : current_.session->next;
  }
  [[nodiscard]] Decoder& decoder_of(const Session& session) const noexcept {
    return *writer_.decoder_of(session.id.transport);
  }

  // In arbiter.cpp: the current session.
  [[gnu::always_inline]] inline std::span<const port::Datagram> write_in_order(
      std::span<const port::Datagram> burst, std::size_t line);
  [[gnu::noinline]] void hold_refused(const port::Datagram& datagram, std::size_t line,
                                      Status status);
  [[gnu::noinline]] void place_all(std::span<const port::Datagram> burst, std::size_t line);
  bool parse(const port::Datagram& datagram, Packet& packet);
  void place(const port::Datagram& datagram, std::size_t line);
  bool place_current(Packet packet, Arrival arrival);
  void drop_passed(const Session& session, Packet& packet, TimeNs time);
  void report_late(const Session& session, std::uint64_t first, std::uint64_t end,
                   std::uint64_t late, TimeNs time);
  bool hold(Lane& lane, const Packet& packet, Arrival arrival);
  void make_room();
  void run_timer();
  void settle();
  void release(GiveUp give_up);
  [[nodiscard]] Instant first_hole_deadline() const;
  [[nodiscard]] bool is_first_hole_overdue();
  void give_up_first_hole();
  void enter_session();
  void tell_start();
  void update_flowing();
  bool succeeded(Status status);

  // In arbiter_doubts.cpp: numbers that may be wild.
  void weigh(Lane& lane, const Packet& packet, std::size_t line);
  HeldPackets::Iterator disbelieve(Lane& lane, HeldPackets::Iterator claim);
  void report_wild(const Session& session, std::uint64_t number);
  [[nodiscard]] bool is_in_doubt(std::uint64_t first) const noexcept;
  void find_holes_from(HeldPackets::Iterator held);

  // In arbiter_rivals.cpp: other sessions.
  void refute_restart(const Packet& packet);
  void place_rival(Session& session, const Packet& packet, Arrival arrival);
  [[nodiscard]] bool is_successor(const Lane& rival) const;
  [[nodiscard]] Instant deadline_of(const Lane& rival) const;
  [[nodiscard]] bool is_convincing(const Lane& rival) const;
  void judge_first_rival(bool may_wait);
  void take_over();
  void drop_first_rival();
  void discard(std::list<Lane>::iterator rival);

  FeedWriter& writer_;
  Tally& tally_;
  FeedOptions options_;
  /// While the current session's next packet can go straight to the journal, or else null.
  Decoder* flowing_ = nullptr;
  /// Signs of life from current sessions.
  std::uint64_t heard_ = 0;
  TimeNs noted_send_time_ = 0;
  Status status_ = Status::ok;
  std::vector<std::unique_ptr<Line>> lines_;
  Instant now_;  // Read once for each call that leaves the hot path.
  Sessions sessions_;
  std::set<std::string> from_start_;
  CellPool pool_;
  Lane current_;
  std::list<Lane> rivals_;  // In order of arrival.
  Holes holes_{4096};       // Of the current session.
  Requester requester_{holes_, options_};
  std::array<std::byte, request_bytes_max> request_ = {};
  Instant answers_drained_at_ = Instant::min();
  Instant retry_at_ = {};
  bool start_told_ = false;
  bool failure_logged_ = false;
};

}  // namespace fanwire::feed
