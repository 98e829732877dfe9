#include "port/igmp.hpp"

#include <algorithm>
#include <cassert>
#include <utility>

namespace fanwire::port {
namespace {

using namespace std::chrono_literals;

constexpr std::uint8_t query_type = 0x11;
constexpr std::uint8_t v1_report_type = 0x12;
constexpr std::uint8_t v2_report_type = 0x16;
constexpr std::uint8_t v2_leave_type = 0x17;
constexpr std::uint8_t v3_report_type = 0x22;
constexpr std::uint32_t all_routers_group = 0xE000'0002;
constexpr std::uint32_t v3_routers_group = 0xE000'0016;
constexpr std::size_t header_bytes = 8;
constexpr std::size_t v3_query_bytes_min = 12;
constexpr std::size_t record_header_bytes = 8;
constexpr Instant unsolicited_interval = 1s;
constexpr Instant default_response_interval = 10s;
constexpr unsigned default_robustness = 2;

enum class Record : std::uint8_t {
  is_include = 1,
  is_exclude,
  to_include,
  to_exclude,
  allow,
  block
};

/// Codes from 128 up are floating point (RFC 3376, 4.1.1).
unsigned decode(std::byte code) noexcept {
  const auto value = std::to_integer<unsigned>(code);
  return value < 128 ? value : ((value & 0xF) | 0x10) << ((value >> 4 & 7) + 3);
}

}  // namespace

/// A version 3 report.
class Igmp::Report {
 public:
  /// Records that list sources are left out if they have none, but for a change of mode.
  template <class Range, class Pick>
  void add(Record type, std::uint32_t group, const Range& candidates, Pick pick) noexcept {
    const std::size_t start = size_;
    size_ += record_header_bytes;
    for (const auto& candidate : candidates) {
      if (const std::uint32_t source = pick(candidate); source != 0) {
        store_big(&bytes_[size_], source, 4);
        size_ += 4;
      }
    }
    const std::size_t sources = (size_ - start - record_header_bytes) / 4;
    if (sources == 0 && (type == Record::is_include || type >= Record::allow)) {
      size_ = start;
      return;
    }
    store_big(&bytes_[start], static_cast<std::size_t>(type) << 8, 2);
    store_big(&bytes_[start + 2], sources, 2);
    store_big(&bytes_[start + 4], group, 4);
    store_big(&bytes_[6], ++records_, 2);
  }

  void add_state(const Group& group, Record include, Record exclude) noexcept {
    const bool all = group.users_of_all != 0;
    add(all ? exclude : include, group.address, group.sources,
        [all](const Source& source) { return !all && source.users != 0 ? source.address : 0; });
  }

  [[nodiscard]] bool empty() const noexcept { return records_ == 0; }
  [[nodiscard]] std::span<std::byte> message() noexcept { return std::span(bytes_).first(size_); }

 private:
  // The most is a record and a source for each membership, and the header of one that is left out.
  std::array<std::byte, header_bytes + (memberships_max + 1) * (record_header_bytes + 4)> bytes_{
      std::byte{v3_report_type}};
  std::size_t size_ = header_bytes;
  std::size_t records_ = 0;
};

bool Igmp::Group::takes(std::uint32_t source) const noexcept {
  return users_of_all != 0 || std::ranges::any_of(sources, [source](const Source& own) {
           return own.address == source && own.users != 0;
         });
}

bool Igmp::Group::joined() const noexcept {
  return users_of_all != 0 ||
         std::ranges::any_of(sources, [](const Source& source) { return source.users != 0; });
}

Igmp::Igmp(const Station& station, unsigned version_max, std::uint32_t seed, FrameSink& out)
    : station_(station),
      out_(out),
      random_(seed),
      version_max_(version_max),
      version_(version_max) {}

void Igmp::join(std::uint32_t address, std::uint32_t source, Instant now) {
  if (address == all_hosts_group) return;  // Every host is in it, and none reports it.
  forget_departed();
  // Departed sources linger until their last report, which must still fit.
  if (const Group* const group = find(address); group && group->sources.size() > memberships_max) {
    finish(now);
  }
  Group* group = find(address);
  if (group == nullptr) {
    group = &groups_.emplace_back(Group{.address = address});
    group->asked.reserve(memberships_max);
  }
  count_user(*group, source, true, now);
}

void Igmp::leave(std::uint32_t address, std::uint32_t source, Instant now) noexcept {
  if (Group* const group = find(address)) count_user(*group, source, false, now);
}

void Igmp::count_user(Group& group, std::uint32_t source, bool joins, Instant now) {
  follow_querier(now);
  auto own = std::ranges::find(group.sources, source, &Source::address);
  if (source != 0 && own == group.sources.end()) own = group.sources.insert(own, {source});
  const bool was_joined = group.joined();
  unsigned& users = source == 0 ? group.users_of_all : own->users;
  assert(joins || users != 0);
  users = joins ? users + 1 : users - 1;
  if (users != (joins ? 1 : 0)) return;

  if (version_ < 3) {
    if (group.joined() == was_joined) return;
    group.mode_reports_left = joins ? robustness_ : 1;
  } else if (source == 0) {
    group.mode_reports_left = robustness_;
  } else if (group.users_of_all == 0) {
    own->reports_left = robustness_;
  } else {
    return;
  }
  report_change(group, now);
}

void Igmp::report_change(Group& group, Instant now) noexcept {
  Report report;
  if (version_ < 3) {
    if (group.joined()) {
      answer(group);
    } else if (version_ == 2) {
      send_old(v2_leave_type, group.address);
    }
  } else if (group.mode_reports_left != 0) {
    report.add_state(group, Record::to_include, Record::to_exclude);
  } else if (group.users_of_all == 0) {
    for (const bool allowed : {true, false}) {
      report.add(allowed ? Record::allow : Record::block, group.address, group.sources,
                 [allowed](const Source& source) {
                   const bool changed = source.reports_left != 0 && (source.users != 0) == allowed;
                   return changed ? source.address : 0;
                 });
    }
  }
  send(report);

  const auto more_after_this = [](unsigned& left) {
    if (left != 0) --left;
    return left != 0;
  };
  bool more = more_after_this(group.mode_reports_left);
  for (Source& source : group.sources) more = more_after_this(source.reports_left) || more;
  group.change_due = more ? some_time_within(unsolicited_interval, now) : never;
}

FrameKind Igmp::on_packet(const IpPacket& packet, Instant now) noexcept {
  const Bytes message = packet.body;
  if (checksum_of(word_sum(message)) != 0) return FrameKind::bad_checksum;
  if (message[0] != std::byte{query_type}) return FrameKind::other;
  Query query{.group = load_big32(&message[4])};
  const bool old = message.size() == header_bytes;
  if (!old) {
    if (message.size() < v3_query_bytes_min) return FrameKind::malformed;
    const std::size_t source_bytes = std::size_t{4} * load_big16(&message[10]);
    if (source_bytes > message.size() - v3_query_bytes_min) return FrameKind::cut_short;
    query.sources = message.subspan(v3_query_bytes_min, source_bytes);
  }
  const bool v1 = old && message[1] == std::byte{0};
  if (v1) query.group = 0;
  if (query.group == 0 ? !query.sources.empty() : !is_group(query.group)) {
    return FrameKind::malformed;
  }
  const std::uint32_t to = packet.destination();
  if (to == 0 || (to != all_hosts_group && to != query.group && to != station_.ip.address)) {
    return FrameKind::other;
  }

  if (old) {
    query.within = v1 ? default_response_interval : std::to_integer<int>(message[1]) * 100ms;
    old_querier_until_[v1 ? 0 : 1] =
        now + robustness_ * query_interval_ + default_response_interval;
  } else {
    query.within = decode(message[1]) * 100ms;
    const unsigned robustness = std::to_integer<unsigned>(message[8]) & 7;
    robustness_ = robustness != 0 ? robustness : default_robustness;
    if (message[9] != std::byte{0}) query_interval_ = decode(message[9]) * 1s;
  }
  follow_querier(now);
  on_query(query, now);
  return FrameKind::other;
}

void Igmp::on_query(const Query& query, Instant now) noexcept {
  if (version_ < 3) {
    for (Group& group : groups_) {
      const bool in_time = group.answer_due <= now + query.within;
      if ((query.group == 0 || query.group == group.address) && !in_time) {
        group.answer_due = some_time_within(query.within, now);
      }
    }
    return;
  }
  // The five rules of RFC 3376, 5.2.
  const Instant due = some_time_within(query.within, now);
  if (general_answer_due_ <= due) return;
  if (query.group == 0) {
    general_answer_due_ = due;
  } else if (Group* const group = find(query.group)) {
    note_question(*group, query, due);
  }
}

void Igmp::note_question(Group& group, const Query& query, Instant due) noexcept {
  bool whole_group = query.sources.empty() || (group.answer_due != never && group.asked.empty());
  for (std::size_t at = 0; at < query.sources.size() && !whole_group; at += 4) {
    const std::uint32_t source = load_big32(&query.sources[at]);
    if (std::ranges::find(group.asked, source) != group.asked.end()) continue;
    // Past the limit, the group's whole state answers for them all.
    whole_group = group.asked.size() == memberships_max;
    if (!whole_group) group.asked.push_back(source);
  }
  if (whole_group) group.asked.clear();
  group.answer_due = std::min(group.answer_due, due);
}

void Igmp::on_link_up(Instant now) noexcept {
  follow_querier(now);
  for (Group& group : groups_) {
    if (!group.joined()) continue;
    if (version_ < 3 || group.users_of_all != 0) {
      group.mode_reports_left = robustness_;
    } else {
      // Not as a change of mode, which a router ignores for source-specific groups (RFC 4604).
      for (Source& source : group.sources) source.reports_left = robustness_;
    }
    report_change(group, now);
  }
}

void Igmp::on_timer(Instant now) noexcept {
  follow_querier(now);
  if (general_answer_due_ <= now) answer_for_all();
  deadline_ = general_answer_due_;
  for (Group& group : groups_) {
    if (group.change_due <= now) report_change(group, now);
    if (group.answer_due <= now) answer(group);
    deadline_ = std::min({deadline_, group.change_due, group.answer_due});
  }
}

void Igmp::finish(Instant now) noexcept {
  for (Group& group : groups_) {
    while (group.change_due != never) report_change(group, now);
  }
  forget_departed();
}

void Igmp::answer(Group& group) noexcept {
  Report report;
  if (version_ < 3) {
    if (group.joined()) send_old(version_ == 1 ? v1_report_type : v2_report_type, group.address);
  } else if (group.asked.empty()) {
    report.add_state(group, Record::is_include, Record::is_exclude);
  } else {
    report.add(Record::is_include, group.address, group.asked,
               [&group](std::uint32_t source) { return group.takes(source) ? source : 0; });
  }
  send(report);
  group.asked.clear();
  group.answer_due = never;
}

void Igmp::answer_for_all() noexcept {
  Report report;
  for (const Group& group : groups_) {
    report.add_state(group, Record::is_include, Record::is_exclude);
  }
  send(report);
  general_answer_due_ = never;
}

void Igmp::follow_querier(Instant now) noexcept {
  unsigned version = version_max_;
  if (now < old_querier_until_[1]) version = 2;
  if (now < old_querier_until_[0]) version = 1;
  if (std::exchange(version_, version) == version) return;
  // A change of version cancels every timer (RFC 3376, 7.2.1).
  general_answer_due_ = never;
  for (Group& group : groups_) {
    group.mode_reports_left = 0;
    for (Source& source : group.sources) source.reports_left = 0;
    group.change_due = group.answer_due = never;
    group.asked.clear();
  }
}

void Igmp::forget_departed() noexcept {
  for (Group& group : groups_) {
    std::erase_if(group.sources, [](const Source& source) {
      return source.users == 0 && source.reports_left == 0;
    });
  }
  std::erase_if(groups_,
                [](const Group& group) { return !group.joined() && group.change_due == never; });
}

Igmp::Group* Igmp::find(std::uint32_t address) noexcept {
  const auto found = std::ranges::find(groups_, address, &Group::address);
  return found == groups_.end() ? nullptr : &*found;
}

Instant Igmp::some_time_within(Instant span, Instant now) noexcept {
  // The first half only, so that a busy poller is still in time.
  const Instant due =
      now + Instant(std::uniform_int_distribution<Instant::rep>(0, span.count() / 2)(random_));
  deadline_ = std::min(deadline_, due);
  return due;
}

void Igmp::send(Report& report) noexcept {
  if (!report.empty()) send(report.message(), v3_routers_group);
}

void Igmp::send_old(std::uint8_t type, std::uint32_t group) noexcept {
  std::array<std::byte, header_bytes> message{std::byte{type}};
  store_big(&message[4], group, 4);
  send(message, type == v2_leave_type ? all_routers_group : group);
}

void Igmp::send(std::span<std::byte> message, std::uint32_t destination) noexcept {
  store_big(&message[2], checksum_of(word_sum(message)), 2);
  std::array<std::byte, mtu_bytes> space{};
  const Envelope envelope{group_mac(destination), station_.mac, station_.vlan, 1};
  out_.transmit(build_igmp_frame(space, envelope, station_.ip.address, destination, message));
}

}  // namespace fanwire::port
