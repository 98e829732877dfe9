#include "feed/arbiter.hpp"

#include <fmt/core.h>

#include "feed/calendar.hpp"
#include "port/endpoint.hpp"

namespace fanwire::feed {
namespace {

using port::Datagram;

constexpr std::size_t rivals_max = 16;
// A map node and the headers of two allocations.
constexpr std::size_t held_overhead_bytes = 112;

Arbiter::Instant steady_now() { return std::chrono::steady_clock::now().time_since_epoch(); }

/// Walking a packet's lengths would otherwise wait for each of its cache lines in turn.
[[gnu::always_inline]] inline void prefetch(const Datagram& datagram) noexcept {
  for (std::size_t at = 0; at < datagram.payload.size(); at += 64) {
    __builtin_prefetch(datagram.payload.data() + at);
  }
}

}  // namespace

Arbiter::Arbiter(FeedWriter& writer, FeedOptions options)
    : writer_(writer),
      tally_(writer.tally()),
      options_(std::move(options)),
      sessions_(writer.stream().recovered()),
      current_{sessions_.latest_recovered()} {
  if (!options_.clock) options_.clock = steady_now;
  if (current_.session != nullptr) saved_note_ = current_.session->note();
}

void Arbiter::on_datagrams(std::span<const Datagram> burst) {
  while (!burst.empty()) {
    if (flowing_ != nullptr) [[likely]] {
      burst = write_in_order(burst);
      if (burst.empty()) break;
    }
    place(burst.front());
    burst = burst.subspan(1);
  }
  // After a kill, an IEX-TP restart is only recognised against how far the note says it had come.
  if (flowing_ != nullptr && flowing_->sent_time - noted_send_time_ > second_ns) [[unlikely]] {
    noted_send_time_ = flowing_->sent_time;
    save_session();
  }
  on_timer();
}

/// The hot path. Returns the rest of the burst, from the first datagram that is not simply next.
std::span<const Datagram> Arbiter::write_in_order(std::span<const Datagram> burst) {
  Session& session = *flowing_;
  Batch batch = burst.front().time == 0 ? writer_.stream().batch() : writer_.untimed_batch();
  prefetch(burst.front());
  for (; !burst.empty(); burst = burst.subspan(1)) {
    const Datagram& datagram = burst.front();
    if (burst.size() > 1) prefetch(burst[1]);
    Packet packet;
    if (!parse_packet(datagram.payload, packet) || packet.first != session.next ||
        packet.session != session.id || packet.send_time < session.sent_time || packet.ends_session)
        [[unlikely]] {
      break;
    }
    ++heard_;
    if (packet.session.transport == Transport::iex) {
      session.sent_end = packet.end();
      session.sent_time = packet.send_time;
    }
    if (datagram.time != 0 && packet.count != 0) batch.set_time(datagram.time);
    const Status status = writer_.write(batch, packet);
    session.next = packet.first;
    if (status != Status::ok) [[unlikely]] {
      succeeded(status);
      hold(current_, Packet(packet), datagram.time);  // A copy, so `packet` stays in registers.
      return burst.subspan(1);
    }
  }
  return burst;
}

void Arbiter::place(const Datagram& datagram) {
  Packet packet;
  if (!parse_packet(datagram.payload, packet)) {
    tally_.malformed.add();
    tally_.noise.write([&] {
      return fmt::format("skipped a malformed packet of {} bytes from {}{}",
                         datagram.payload.size(), port::to_string(datagram.source),
                         datagram.time == 0 ? "" : " at " + format_time(datagram.time));
    });
    return;
  }
  Session& session = sessions_.of(packet);
  if (current_.session == nullptr) current_.session = &session;
  if (session.first == 0 && (packet.first == 1 || from_start_.contains(session.name))) {
    session.first = 1;
  }

  // A lagging line's copies, and a repeated end of session, are no sign of life.
  const bool is_news =
      packet.end() > session.next || (packet.first == session.next && !packet.ends_session);
  if (packet.ends_session) session.ended = true;
  drop_passed(session, packet, datagram.time);
  if (is_news && &session == current_.session) {
    if (!packet.ends_session) ++heard_;
    place_current(packet, datagram.time);
  } else if (is_news) {
    place_rival(session, packet, datagram.time);
  } else if (!session.journalled && !options_.trust_sessions && &session != current_.session &&
             std::ranges::find(rivals_, &session, &Lane::session) == rivals_.end()) {
    sessions_.forget(session);
  }
  make_room();
  update_flowing();
}

void Arbiter::place_current(Packet packet, TimeNs time) {
  const std::uint64_t next = current_.session->next;
  if (packet.end() == next) return;
  if (packet.first == next && status_ == Status::ok && write(packet, time)) {
    release(Instant::min());
  } else {
    hold(current_, packet, time);
  }
}

void Arbiter::place_rival(Session& session, const Packet& packet, TimeNs time) {
  const bool only_beats = packet.end() == session.next;
  if (only_beats && (options_.trust_sessions || session.journalled)) return;
  if (session.left && session.journalled && options_.trust_sessions) {
    // Going back to it would forget the current session's locates.
    report_late(session, packet.first, packet.end(), packet.count, time);
    return;
  }
  auto rival = std::ranges::find(rivals_, &session, &Lane::session);
  if (rival == rivals_.end()) {
    if (rivals_.size() >= rivals_max && !options_.trust_sessions) {
      status_ == Status::ok ? judge_first_rival({}) : drop_first_rival();
    }
    rival = rivals_.insert(
        rivals_.end(), {.session = &session, .since = options_.clock(), .heard_before = heard_});
  }
  ++rival->packets;
  rival->messages += packet.count;
  if (!only_beats) hold(*rival, packet, time);
}

/// Takes off the packet those messages whose place in the stream has passed, and counts them.
void Arbiter::drop_passed(const Session& session, Packet& packet, TimeNs time) {
  const std::uint64_t first = packet.first;
  const std::uint64_t end = std::min(packet.end(), session.next);
  if (first >= end) return;
  packet.skip_to(end);
  const std::uint64_t late = session.count_passed_over(first, end);
  tally_.duplicates.add(end - first - late);
  report_late(session, first, end, late, time);
}

/// `late` of the messages from `first` to `end` have missed their place.
void Arbiter::report_late(const Session& session, std::uint64_t first, std::uint64_t end,
                          std::uint64_t late, TimeNs time) {
  if (late == 0) return;
  tally_.late.add(late);
  tally_.losses.write([&] {
    std::string line = fmt::format("{}: too late to place {}{}", session.name,
                                   late == end - first ? "" : fmt::format("{} of ", late),
                                   name_numbers(first, end));
    if (time == 0) return line;
    return fmt::format("{}, captured at {}; the stream has reached {}", line, format_time(time),
                       format_time(writer_.stream().last_time()));
  });
}

void Arbiter::hold(Lane& lane, const Packet& packet, TimeNs time) {
  const auto [at, is_new] = lane.held.try_emplace(packet.first);
  Held& held = at->second;
  if (is_new) {
    held.arrived = options_.clock();
    held_bytes_ += held_overhead_bytes;
  }
  tally_.duplicates.add(std::min(held.count, packet.count));
  if (packet.count <= held.count) return;
  held_bytes_ -= held.blocks.size();
  held = {packet.count, time, held.arrived, {packet.blocks.begin(), packet.blocks.end()}};
  held_bytes_ += held.blocks.size();
}

void Arbiter::unhold_first(Lane& lane) {
  held_bytes_ -= held_overhead_bytes + lane.held.begin()->second.blocks.size();
  lane.held.erase(lane.held.begin());
}

void Arbiter::make_room() {
  while (is_full()) {
    if (status_ != Status::ok) {
      // A file's reader stops here, and can go on later. A live feed's oldest packets must go,
      // and those after them will show the hole.
      if (options_.trust_sessions) return;
      if (current_.held.size() > 1) {
        unhold_first(current_);
      } else if (!rivals_.empty()) {
        drop_first_rival();
      } else {
        return;
      }
    } else if (!rivals_.empty() && (current_.held.empty() || !options_.trust_sessions)) {
      judge_first_rival({});
    } else if (skip_to(current_.held.begin()->first)) {
      release(Instant::min());
    }
  }
}

std::optional<std::chrono::nanoseconds> Arbiter::due_in() const {
  if (!waits()) return std::nullopt;
  Instant due = Instant::max();
  if (!current_.held.empty()) due = current_.held.begin()->second.arrived + options_.reorder_wait;
  if (!rivals_.empty()) due = std::min(due, deadline_of(rivals_.front()));
  if (status_ != Status::ok) due = retry_at_;
  return std::max(due - options_.clock(), Instant::zero());
}

Status Arbiter::finish() {
  status_ = Status::ok;
  release(Instant::max());
  while (status_ == Status::ok && !rivals_.empty()) {
    judge_first_rival({});
    release(Instant::max());
  }
  if (status_ == Status::ok) save_session();
  flowing_ = nullptr;
  tally_.losses.flush();
  tally_.noise.flush();
  return status_;
}

Status Arbiter::retry() {
  if (status_ == Status::ok) return status_;
  status_ = Status::ok;
  settle(options_.clock());
  return status_;
}

void Arbiter::settle(Instant now) {
  const bool retries = status_ != Status::ok;
  if (retries && now < retry_at_) return;
  status_ = Status::ok;
  release(now - options_.reorder_wait);
  while (status_ == Status::ok && !rivals_.empty() && deadline_of(rivals_.front()) <= now) {
    judge_first_rival(now);
    release(now - options_.reorder_wait);
  }
  if (retries && status_ == Status::ok) tally_.log("the journal takes the feed's messages again");
  if (status_ == Status::ok) failure_logged_ = false;
  update_flowing();
}

/// Journals the held packets that are next, or whose holes were known at `arrived_by`.
void Arbiter::release(Instant arrived_by) {
  while (status_ == Status::ok && !current_.held.empty()) {
    const Session& session = *current_.session;
    const auto& [first, held] = *current_.held.begin();
    if (first > session.next && (held.arrived > arrived_by || !skip_to(first))) return;
    Packet packet = {
        .session = session.id, .first = first, .count = held.count, .blocks = held.blocks};
    drop_passed(session, packet, held.time);
    if (packet.count != 0 && !write(packet, held.time)) {
      if (packet.first == first) return;
      hold(current_, packet, held.time);
    }
    unhold_first(current_);
  }
}

void Arbiter::update_flowing() {
  Session& session = *current_.session;
  const bool flows = !waits() && status_ == Status::ok && writer_.source() == session.name &&
                     session.sample_number != 0 && !sessions_.has_restarted(session);
  flowing_ = flows ? &session : nullptr;
}

/// Whether there is no doubt that the rival comes next.
bool Arbiter::is_successor(const Lane& rival) const {
  const Session& old = *current_.session;
  const Session& other = *rival.session;
  if (other.id == old.id) return other.since > old.since;
  return old.ended && !other.journalled && other.id.may_follow(old.id);
}

Arbiter::Instant Arbiter::deadline_of(const Lane& rival) const {
  const bool is_brief = !options_.trust_sessions && is_successor(rival);
  return rival.since + (is_brief ? options_.reorder_wait : options_.session_wait);
}

/// Whether the rival has said enough to be taken for the feed, if the current session is silent.
bool Arbiter::is_convincing(const Lane& rival) const {
  const bool is_other_feed = heard_ != 0 && !rival.session->id.may_follow(current_.session->id);
  if (rival.session->journalled || is_other_feed) return rival.packets >= 3;
  return rival.messages != 0 || rival.packets >= 2;
}

/// Makes the rival current, or drops it. If the evidence is mixed and there is an `extend_from`,
/// it waits once more: what the current session said may have been its last stragglers.
void Arbiter::judge_first_rival(std::optional<Instant> extend_from) {
  Lane& rival = rivals_.front();
  if (!options_.trust_sessions && !is_successor(rival)) {
    const std::uint64_t heard = heard_ - rival.heard_before;
    if (!is_convincing(rival) || heard >= rival.packets || (heard != 0 && rival.extended)) {
      drop_first_rival();
      return;
    }
    if (heard != 0 && extend_from) {
      rival.since = *extend_from;
      rival.heard_before = heard_;
      rival.extended = true;
      return;
    }
  }
  release(Instant::max());
  if (status_ != Status::ok || !save_session()) return;
  current_.session->left = true;
  current_.session->gaps.shrink_to(Session::noted_gaps_max);
  if (!options_.trust_sessions) {
    tally_.noise.write([&] {
      return fmt::format("{} takes over from {}", rival.session->name, current_.session->name);
    });
    // A line was being watched, so whatever the new session sent earlier is lost.
    if (rival.session->first == 0) rival.session->first = 1;
    if (!current_.session->journalled) sessions_.forget(*current_.session);
  }
  current_ = std::move(rival);
  rivals_.pop_front();
  release(Instant::min());
}

void Arbiter::drop_first_rival() {
  Lane& rival = rivals_.front();
  const Session& session = *rival.session;
  tally_.strays.add(rival.packets);
  if (session.journalled) tally_.late.add(rival.messages);
  (session.journalled ? tally_.losses : tally_.noise).write([&] {
    return fmt::format("{}: dropped {} packets with {} messages, as the feed is in {}",
                       session.name, rival.packets, rival.messages, current_.session->name);
  });
  while (!rival.held.empty()) unhold_first(rival);
  if (!session.journalled) sessions_.forget(session);
  rivals_.pop_front();
}

bool Arbiter::write(Packet& packet, TimeNs time) {
  Session& session = *current_.session;
  session.sample(packet);
  if (!begin_source()) return false;
  Batch batch = time == 0 ? writer_.stream().batch() : writer_.stream().batch(time);
  const Status status = writer_.write(batch, packet);
  session.next = packet.first;
  return succeeded(status);
}

/// Gives up on the numbers before this one.
bool Arbiter::skip_to(std::uint64_t number) {
  Session& session = *current_.session;
  if (session.first == 0) session.first = session.next = number;
  const std::uint64_t first = session.next;
  if (number <= first) return true;
  if (!begin_source()) return false;

  Batch batch = writer_.untimed_batch();
  const std::uint64_t slot = session.gap_count % Session::noted_gaps_max;
  if (!succeeded(batch.note(fmt::format("{}{} {}", notes::gap, session.name, slot),
                            fmt::format("{} {} {}", first, number, session.gap_count))) ||
      !succeeded(batch.gap(first, number - first))) {
    return false;
  }
  session.gaps.add({first, number});
  ++session.gap_count;
  session.next = number;
  tally_.gaps.add();
  tally_.missing.add(number - first);
  tally_.losses.write([&] { return describe_gap(session.name, first, number); });
  return true;
}

bool Arbiter::begin_source() {
  Session& session = *current_.session;
  if (writer_.source() == session.name) return true;
  if (!session.journalled) session.first_sequence = writer_.stream().last_sequence() + 1;
  session.journalled = true;
  return save_session() &&
         succeeded(writer_.begin({.name = session.name,
                                  .next_number = session.next,
                                  .is_iex = session.id.transport == Transport::iex,
                                  .locate_scope = session.name}));
}

bool Arbiter::save_session() {
  if (current_.session == nullptr || !current_.session->journalled) return true;
  std::string note = current_.session->note();
  if (note == saved_note_) return true;
  const std::string name = std::string(notes::session) + current_.session->name;
  if (!succeeded(writer_.untimed_batch().note(name, note))) return false;
  saved_note_ = std::move(note);
  return true;
}

bool Arbiter::succeeded(Status status) {
  if (status == Status::ok) return true;
  // A file's reader does its own reporting.
  if (!failure_logged_ && !options_.trust_sessions) {
    tally_.log(fmt::format("{}: cannot journal message {}: {}", current_.session->name,
                           current_.session->next, describe(status)));
  }
  failure_logged_ = true;
  status_ = status;
  retry_at_ = options_.clock() + retry_period;
  flowing_ = nullptr;
  return false;
}

}  // namespace fanwire::feed
