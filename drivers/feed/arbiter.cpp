#include "feed/arbiter.hpp"

#include <fmt/core.h>

#include "feed/calendar.hpp"
#include "port/clock.hpp"
#include "port/endpoint.hpp"

namespace fanwire::feed {
namespace {

using port::Datagram;

FeedOptions completed(FeedOptions options) {
  if (options.lines.size() > Line::count_max) {
    throw Error(fmt::format("a feed can have at most {} lines", Line::count_max));
  }
  if (!options.clock) options.clock = port::steady_now;
  return options;
}

}  // namespace

Arbiter::Arbiter(FeedWriter& writer, FeedOptions options)
    : writer_(writer),
      tally_(writer.tally()),
      options_(completed(std::move(options))),
      now_(options_.clock()),
      sessions_(writer.stream().recovered(), writer.custom_name()),
      pool_(options_.held_bytes_max),
      current_{sessions_.latest_recovered(), HeldPackets(pool_)} {
  do {
    lines_.push_back(
        std::make_unique<Line>(writer.stream(), tally_, options_, lines_.size(), now_));
  } while (lines_.size() < options_.lines.size());
  if (current_.session == nullptr) return;
  writer_.assume_saved(*current_.session);
  enter_session();
  // The lines may have nothing more to say of what was sent meanwhile.
  if (!current_.session->has_ended()) requester_.ask_for_tail();
}

void Arbiter::on_datagrams(std::span<const Datagram> burst, std::size_t line) {
  if (line >= lines_.size()) [[unlikely]] {
    throw Error("the feed has no such line");
  }
  if (!burst.empty()) [[likely]] {
    lines_[line]->count_packets(burst.size());
    if (flowing_ != nullptr) burst = write_in_order(burst, line);
  }
  if (!burst.empty() || flowing_ == nullptr) [[unlikely]] {
    place_all(burst, line);
  }
  // After a kill, an IEX-TP restart is only recognised against how far the note says it had come.
  if (flowing_ != nullptr && current_.session->sent_time - noted_send_time_ > second_ns)
      [[unlikely]] {
    noted_send_time_ = current_.session->sent_time;
    succeeded(writer_.save(*current_.session));
  }
}

void Arbiter::place_all(std::span<const Datagram> burst, std::size_t line) {
  now_ = options_.clock();
  while (!burst.empty()) {
    place(burst.front(), line);
    burst = burst.subspan(1);
    if (flowing_ != nullptr && !burst.empty()) burst = write_in_order(burst, line);
  }
  if (waits()) settle();
}

/// The hot path. Returns the rest of the burst, from the first datagram that is not simply next.
inline std::span<const Datagram> Arbiter::write_in_order(std::span<const Datagram> burst,
                                                         std::size_t line) {
  Session& session = *current_.session;
  const std::uint64_t first = session.next;
  const Decoder::Written written =
      flowing_->write_in_order(writer_.stream(), burst, session, lines_[line]->next());
  heard_ += written.wins + written.heartbeats;
  lines_[line]->count_wins(written.wins);
  tally_.messages.add(session.next - first);
  tally_.duplicates.add(written.duplicates);
  if (written.status != Status::ok) [[unlikely]] {
    hold_refused(burst[written.datagrams - 1], line, written.status);
  }
  return burst.subspan(written.datagrams);
}

void Arbiter::hold_refused(const Datagram& datagram, std::size_t line, Status status) {
  succeeded(status);
  Packet packet;
  parse(datagram, packet);
  decoder_of(*current_.session).skip_to(packet, reached());
  place_current(packet, {line, datagram.time});
}

bool Arbiter::parse(const Datagram& datagram, Packet& packet) {
  if (writer_.parse(datagram.payload, packet)) return true;
  tally_.malformed.add();
  tally_.noise.write([&] {
    return fmt::format("skipped a malformed packet of {} bytes from {}{}", datagram.payload.size(),
                       port::to_string(datagram.source),
                       datagram.time == 0 ? "" : " at " + format_time(datagram.time));
  });
  return false;
}

void Arbiter::place(const Datagram& datagram, std::size_t line) {
  Packet packet;
  if (!parse(datagram, packet)) return;
  if (!rivals_.empty() && !options_.trust_sessions) refute_restart(packet);
  Session& session = sessions_.find(packet);
  if (options_.trust_sessions || packet.first <= session.next) session.note_sent(packet);
  if (current_.session == nullptr) {
    current_.session = &session;
    enter_session();
  }
  if (session.first == 0 && (packet.first == 1 || from_start_.contains(session.name))) {
    session.first = 1;
  }

  // A lagging line's copies, and a repeated end of session, are no sign of life.
  const bool is_news =
      packet.end() > session.next || (packet.first == session.next && !packet.ends_session);
  const bool is_current = &session == current_.session;
  if (is_current) {
    if (packet.end() >= session.next) {
      requester_.forget_tail();
      weigh(current_, packet, line);
    }
    lines_[line]->follow(packet, session.next, now_);
  }
  if (packet.ends_session && packet.first >= session.next) session.end = packet.first;
  drop_passed(session, packet, datagram.time);
  if (is_news && is_current) {
    if (!packet.ends_session) ++heard_;
    if (place_current(packet, {line, datagram.time})) lines_[line]->count_wins(1);
  } else if (is_news) {
    place_rival(session, packet, {line, datagram.time});
  } else if (!session.journalled && !options_.trust_sessions && !is_current &&
             std::ranges::find(rivals_, &session, &Lane::session) == rivals_.end()) {
    sessions_.forget(session);
  }
  make_room();
  update_flowing();
}

/// Takes a packet that has nothing behind the stream. Returns whether it has a new message.
bool Arbiter::place_current(Packet packet, Arrival arrival) {
  Session& session = *current_.session;
  tell_start();
  if (packet.end() == session.next || !pool_.has_room_for(packet.blocks)) return false;
  holes_.pass(session.next);
  const bool is_new = holes_.take(packet.first, packet.end(), now_);
  if (packet.first == session.next && status_ == Status::ok &&
      succeeded(writer_.write(session, packet, arrival.time))) {
    release(GiveUp::none);
  } else if (is_new || packet.count == 0 || packet.end() > current_.proven) {
    hold(current_, packet, arrival);
  } else {
    tally_.duplicates.add(packet.count);
  }
  return is_new;
}

Bytes Arbiter::take_request() noexcept {
  if (!requester_.is_busy()) return {};
  const std::optional<Requester::Request> request = requester_.take(options_.clock());
  if (!request) return {};
  tally_.requests.add();
  const Session& session = *current_.session;
  return {request_.data(), decoder_of(session).write_request(request_.data(), session.id,
                                                             request->first, request->count)};
}

void Arbiter::on_answers(std::span<const Datagram> burst, port::Endpoint server) {
  if (burst.empty()) {
    if (!requester_.is_busy()) return;
    answers_drained_at_ = now_;
  }
  now_ = options_.clock();
  for (const Datagram& datagram : burst) {
    Packet packet;
    if (!parse(datagram, packet) || packet.count == 0) continue;
    Session* const session = current_.session;
    // A server with several addresses may answer from another than it was asked at.
    const bool is_servers =
        datagram.source.address == server.address || datagram.source.port == server.port;
    // An answer starts where it was asked to. After a restart it would be of the new numbers.
    if (!is_servers || session == nullptr || packet.session != session->id ||
        sessions_.has_restarted(*session) || packet.first > std::max(holes_.end(), session->next)) {
      tally_.strays.add();
      continue;
    }
    if (session->first == 0 && packet.first == 1) session->first = 1;
    packet.send_time = 0;  // That of an answer says nothing of the lines.
    drop_passed(*session, packet, datagram.time);
    if (packet.count == 0) continue;
    current_.proven = std::max(current_.proven, packet.end());
    const bool advances = packet.first == session->next;
    if (place_current(packet, {lines_.size(), datagram.time})) {
      tally_.recovered.add();
      // Only MoldUDP64 promises that no more packets of the same answer are on their way.
      const bool is_whole = packet.session.transport == Transport::mold;
      requester_.on_answer(packet.end(), advances, now_,
                           is_whole ? Instant() : options_.request_wait / 10);
    }
    make_room();
  }
  if (current_.session != nullptr) settle();
}

/// Takes off the packet those messages whose place in the stream has passed, and counts them.
void Arbiter::drop_passed(const Session& session, Packet& packet, TimeNs time) {
  const std::uint64_t first = packet.first;
  const std::uint64_t end = std::min(packet.end(), session.next);
  if (first >= end) return;
  decoder_of(session).skip_to(packet, end);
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

/// Returns whether it keeps more than it did.
bool Arbiter::hold(Lane& lane, const Packet& packet, Arrival arrival) {
  if (!pool_.has_room_for(packet.blocks)) return false;
  const std::uint32_t had = lane.held.add(packet, arrival.time, now_, arrival.line);
  tally_.duplicates.add(had);
  return had < packet.count;
}

void Arbiter::make_room() {
  // The packets after it will show the hole.
  const auto drop_oldest = [&] {
    current_.held.erase(current_.held.begin());
    holes_.reopen(current_.session->next, current_.held.front().first, now_);
  };
  while (pool_.is_full()) {
    if (status_ != Status::ok) {
      // A file's reader stops here, and can go on later. A live feed's oldest packets must go.
      if (options_.trust_sessions) return;
      if (current_.held.size() > 1) {
        drop_oldest();
      } else if (!rivals_.empty()) {
        drop_first_rival();
      } else {
        return;
      }
    } else if (requester_.is_advancing(now_) && current_.held.size() > 1) {
      drop_oldest();  // The server can send it again.
    } else if (!rivals_.empty() && (current_.held.empty() || !options_.trust_sessions)) {
      judge_first_rival(false);
    } else {
      give_up_first_hole();
      release(GiveUp::none);
    }
  }
}

void Arbiter::on_idle(std::size_t line) {
  // This thread may have been held up since the poll, so only the last reading is known to be
  // older.
  lines_.at(line)->on_drained(now_);
  now_ = options_.clock();
  run_timer();
}

void Arbiter::on_timer() {
  answers_drained_at_ = now_ = options_.clock();
  for (const auto& line : lines_) line->on_drained(now_);
  run_timer();
}

void Arbiter::run_timer() {
  if (waits()) settle();
  for (const auto& line : lines_) line->watch(reached(), now_);
}

std::optional<std::chrono::nanoseconds> Arbiter::due_in() const {
  Instant due = Instant::max();
  if (status_ != Status::ok) {
    due = retry_at_;
  } else {
    if (!current_.held.empty()) due = first_hole_deadline();
    if (!rivals_.empty()) due = std::min(due, deadline_of(rivals_.front()));
  }
  due = std::min(due, requester_.due());
  for (const auto& line : lines_) due = std::min(due, line->due(reached()));
  if (due == Instant::max()) return std::nullopt;
  const Instant now = options_.clock();
  return std::max(due, now) - now;
}

Status Arbiter::finish() {
  now_ = options_.clock();
  status_ = Status::ok;
  release(GiveUp::all);
  while (status_ == Status::ok && !rivals_.empty()) {
    judge_first_rival(false);
    release(GiveUp::all);
  }
  if (status_ == Status::ok && current_.session != nullptr) {
    if (succeeded(writer_.save(*current_.session)))
      succeeded(writer_.note_end(*current_.session, options_.on_session_end));
    for (const auto& line : lines_) line->leave_session(reached());
  }
  requester_.forget_tail();
  flowing_ = nullptr;
  tally_.losses.flush();
  tally_.noise.flush();
  return status_;
}

Status Arbiter::retry() {
  if (status_ == Status::ok) return status_;
  status_ = Status::ok;
  now_ = options_.clock();
  settle();
  return status_;
}

void Arbiter::settle() {
  const bool retries = status_ != Status::ok;
  if (retries && now_ < retry_at_) return;
  status_ = Status::ok;
  release(GiveUp::overdue);
  while (status_ == Status::ok && !rivals_.empty() && deadline_of(rivals_.front()) <= now_) {
    judge_first_rival(true);
    release(GiveUp::overdue);
  }
  update_flowing();
  if (retries && status_ == Status::ok) tally_.log("the journal takes the feed's messages again");
  if (status_ == Status::ok) failure_logged_ = false;
}

/// Journals the held packets that are next.
void Arbiter::release(GiveUp give_up) {
  while (status_ == Status::ok && !current_.held.empty()) {
    Session& session = *current_.session;
    const auto& [first, held] = current_.held.front();
    if (first > session.next) {
      holes_.pass(session.next);
      // A packet that was dropped for room may have reached past the next one.
      if (holes_.empty() || holes_.all().front().first > session.next) {
        holes_.reopen(session.next, first, now_);
      }
      if (give_up == GiveUp::none) return;
      if (give_up == GiveUp::overdue && !is_first_hole_overdue()) return;
      give_up_first_hole();
      continue;
    }
    Packet packet = current_.held.load_front(session.id);
    const Arrival arrival = {held.line, held.time};
    drop_passed(session, packet, held.time);
    if (packet.count != 0 && !succeeded(writer_.write(session, packet, held.time))) {
      if (packet.first == first) return;
      current_.held.erase(current_.held.begin());
      hold(current_, packet, arrival);
      return;
    }
    current_.held.erase(current_.held.begin());
  }
  holes_.pass(reached());
}

/// When to give up on what is missing before the first held packet.
Instant Arbiter::first_hole_deadline() const {
  const doubts::Claim& front = current_.held.front();
  const Instant deadline =
      std::max(front.second.arrived + options_.reorder_wait, requester_.gives_up_at());
  if (!is_in_doubt(front.first)) return deadline;
  return std::max(deadline, doubts::deadline(front, current_.session->joined_next()));
}

/// After this thread was held up, what would fill the hole may be waiting in a port.
bool Arbiter::is_first_hole_overdue() {
  const Instant deadline = first_hole_deadline();
  if (deadline > now_) return false;
  if (options_.trust_sessions) return true;
  const std::uint64_t end = current_.held.front().first;
  return (!requester_.is_busy() || answers_drained_at_ >= deadline) &&
         std::ranges::all_of(lines_,
                             [&](const auto& line) { return line->is_clear(end, deadline); });
}

void Arbiter::give_up_first_hole() {
  Session& session = *current_.session;
  const doubts::Claim& front = current_.held.front();
  if (is_in_doubt(front.first) && !doubts::is_plausible(front, session.joined_next())) {
    disbelieve(current_, current_.held.begin());
  } else if (succeeded(writer_.skip_to(session, front.first))) {
    requester_.on_gap();
    tell_start();
  }
}

/// Call it when `current_` has a new session.
void Arbiter::enter_session() {
  Session& session = *current_.session;
  if (!options_.trust_sessions) session.gaps.reserve();
  const Decoder* const decoder = writer_.decoder_of(session.id.transport);
  requester_.restart(options_.can_request && decoder != nullptr && decoder->can_request());
  start_told_ = false;
  holes_.reset(session.next);
  find_holes_from(current_.held.begin());
}

void Arbiter::tell_start() {
  const Session& session = *current_.session;
  if (start_told_ || session.first == 0) return;
  start_told_ = true;
  if (options_.on_session_start) options_.on_session_start(session.name, session.next);
}

void Arbiter::update_flowing() {
  Session& session = *current_.session;
  if (status_ == Status::ok) succeeded(writer_.note_end(session, options_.on_session_end));
  const bool flows = !waits() && !requester_.is_busy() && writer_.source() == session.name &&
                     session.sample_number != 0 && !session.has_ended() &&
                     !sessions_.has_restarted(session);
  flowing_ = flows ? &decoder_of(session) : nullptr;
}

bool Arbiter::succeeded(Status status) {
  if (status == Status::ok) return true;
  // A file's reader does its own reporting.
  if (!failure_logged_ && !options_.trust_sessions) {
    tally_.log(describe_refusal(current_.session->name, current_.session->next, status));
  }
  failure_logged_ = true;
  status_ = status;
  now_ = options_.clock();
  retry_at_ = now_ + retry_period;
  flowing_ = nullptr;
  return false;
}

}  // namespace fanwire::feed
