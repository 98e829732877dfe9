// A host's side of IGMPv3 (RFC 3376), which speaks version 2 (RFC 2236) or 1 to an older querier.
#pragma once

#include <random>
#include <vector>

#include "port/station.hpp"

namespace fanwire::port {

/// The group to which general queries go.
inline constexpr std::uint32_t all_hosts_group = 0xE000'0001;

/// Only `join` allocates. Reports are never held back for another host's, since a switch that
/// snoops needs to hear from each of its ports.
class Igmp {
 public:
  /// So many fit in one report.
  static constexpr std::size_t memberships_max = 64;

  /// `version_max` is 2 or 3. `seed` picks the random delays.
  Igmp(const Station& station, unsigned version_max, std::uint32_t seed, FrameSink& out);

  /// `source` 0 means every sender. Each join needs a leave of its own.
  void join(std::uint32_t group, std::uint32_t source, Instant now);
  void leave(std::uint32_t group, std::uint32_t source, Instant now) noexcept;

  FrameKind on_packet(const IpPacket& packet, Instant now) noexcept;
  /// Joins everything again, since a switch forgets the groups of a port that goes down.
  void on_link_up(Instant now) noexcept;
  void on_timer(Instant now) noexcept;
  /// Sends at once the repeats that are still owed, for a host that is about to go.
  void finish(Instant now) noexcept;
  /// It may be early, but is never late.
  [[nodiscard]] Instant next_deadline() const noexcept { return deadline_; }

 private:
  class Report;

  struct Source {
    std::uint32_t address = 0;
    unsigned users = 0;
    unsigned reports_left = 0;
  };

  /// With users of every sender it is in the RFC's EXCLUDE mode, and excludes none.
  struct Group {
    std::uint32_t address = 0;
    unsigned users_of_all = 0;
    std::vector<Source> sources = {};
    unsigned mode_reports_left = 0;  ///< Before version 3, of any reports that nobody asked for.
    Instant change_due = never;
    Instant answer_due = never;
    std::vector<std::uint32_t> asked = {};  ///< The sources to answer for; none means the group.

    [[nodiscard]] bool takes(std::uint32_t source) const noexcept;
    [[nodiscard]] bool joined() const noexcept;
  };

  struct Query {
    std::uint32_t group = 0;  ///< 0 for all.
    Instant within = {};
    Bytes sources = {};
  };

  [[nodiscard]] Group* find(std::uint32_t address) noexcept;
  void count_user(Group& group, std::uint32_t source, bool joins, Instant now);
  void report_change(Group& group, Instant now) noexcept;
  void on_query(const Query& query, Instant now) noexcept;
  void note_question(Group& group, const Query& query, Instant due) noexcept;
  void answer(Group& group) noexcept;
  void answer_for_all() noexcept;
  void follow_querier(Instant now) noexcept;
  void forget_departed() noexcept;
  [[nodiscard]] Instant some_time_within(Instant span, Instant now) noexcept;
  void send(Report& report) noexcept;
  void send_old(std::uint8_t type, std::uint32_t group) noexcept;
  void send(std::span<std::byte> message, std::uint32_t destination) noexcept;

  Station station_;
  FrameSink& out_;
  std::minstd_rand random_;
  unsigned version_max_;
  unsigned version_;
  unsigned robustness_ = 2;
  Instant query_interval_ = std::chrono::seconds(125);
  std::array<Instant, 2> old_querier_until_{Instant::min(), Instant::min()};  // Versions 1 and 2.
  std::vector<Group> groups_;
  Instant general_answer_due_ = never;
  Instant deadline_ = never;
};

}  // namespace fanwire::port
