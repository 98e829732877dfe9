#include "feed/sessions.hpp"

#include <fmt/format.h>
#include <xxhash.h>

#include <sstream>

#include "feed/calendar.hpp"
#include "feed/layouts.hpp"
#include "feed/notes.hpp"
#include "feed/wire_session.hpp"

namespace fanwire::feed {
namespace {

std::string iex_feed_name(std::uint16_t protocol) {
  switch (protocol) {
    case 0x8002:
      return "tops1.5";
    case 0x8003:
      return "tops";
    case 0x8004:
      return "deep";
    case 0x8005:
      return "deep+";
    default:
      return fmt::format("{:#x}", protocol);
  }
}

/// Whether an IEX-TP packet belongs to a later run of the session's numbers.
bool restarts(const Session& session, const Packet& packet) {
  if (packet.send_time <= session.sent_time || packet.first >= session.sent_end) return false;
  if (packet.count == 0) return packet.first == 1;
  constexpr TimeNs clock_skew_ns = second_ns;
  const Bytes message = first_message(packet);
  const TimeNs made = iex::is_known(message) ? iex::time_of(message) : 0;
  if (packet.first == 1) {
    // Unless it is a copy, from a line that packs differently and so sent it a little later.
    if (session.sample_number == 1) return fingerprint(message) != session.sample_fingerprint;
    return made <= 0 || made > session.sent_time || packet.send_time - made > clock_skew_ns;
  }
  // The restart itself may be lost. A copy of a message cannot have been made after it was sent.
  return made > session.sent_time && made - session.sent_time > clock_skew_ns &&
         made - packet.send_time < clock_skew_ns;
}

}  // namespace

std::uint64_t fingerprint(Bytes message) noexcept {
  return XXH3_64bits(message.data(), message.size());
}

std::string name_of(const SessionId& id) {
  if (id.transport == Transport::iex) {
    return fmt::format("iex-{}/{}/{}", iex_feed_name(id.low), id.high & 0xFFFF'FFFF, id.high >> 32);
  }
  const mold::SessionName text = MoldFraming::name_of(id);
  std::string name(mold_prefix);
  append_printable(name, without_padding({text.data(), text.size()}));
  return name;
}

void check_protocol_name(std::string_view name) {
  const std::string prefix = std::string(name) + '/';
  if (name.empty() || name.size() > name_bytes_max ||
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789._-") != std::string_view::npos ||
      prefix == mold_prefix || prefix == itch_file_prefix || name.starts_with("iex-")) {
    throw Error(fmt::format(
        "a protocol's name is 1 to {} of a-z 0-9 . _ - and is not mold, itch or iex-ANYTHING",
        name_bytes_max));
  }
}

bool is_called(std::string_view name, std::string_view text) {
  if (name.starts_with(mold_prefix)) {
    // Exchanges pad a session's name on either side.
    constexpr std::string_view space = "\\x20";
    name.remove_prefix(mold_prefix.size());
    while (name.starts_with(space)) name.remove_prefix(space.size());
    text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
    std::string printable;
    append_printable(printable, without_padding(text));
    return name == printable;
  }
  name = name.substr(0, name.find('@'));
  return name.substr(name.rfind('/') + 1) == text;
}

void Session::sample(std::uint64_t number, Bytes message) noexcept {
  if (sample_number != 0) return;
  sample_number = number;
  sample_fingerprint = fingerprint(message);
}

std::uint64_t Session::count_passed_over(std::uint64_t from, std::uint64_t to) const {
  std::uint64_t count = from < first ? std::min(to, first) - from : 0;
  gaps.for_each_within(from, to, [&](const auto& gap) { count += gap.end - gap.first; });
  return count;
}

void Session::write_note(std::string& note) const {
  note.clear();
  fmt::format_to(std::back_inserter(note), "{} {} {} {} {} {} {} {} {} {}",
                 static_cast<int>(id.transport), id.high, id.low, since, first, sample_number,
                 sample_fingerprint, sent_end, sent_time, first_sequence);
}

Sessions::Sessions(const Recovered& recovered, std::string_view custom_name)
    : custom_name_(custom_name) {
  for (const auto& [name, next] : recovered.sources) {
    std::istringstream note(
        std::string(notes::find(recovered.notes, std::string(notes::session) + name)));
    int transport = 0;
    SessionId id;
    TimeNs since = 0;
    if (!(note >> transport >> id.high >> id.low >> since))
      continue;  // Not a session: an ITCH file.
    id.transport = static_cast<Transport>(transport);
    if (id.transport >= Transport::custom && !name.starts_with(custom_name_ + '/')) continue;

    Session& session = make(id, since);
    note >> session.first >> session.sample_number >> session.sample_fingerprint >>
        session.sent_end >> session.sent_time >> session.first_sequence;
    session.whole_from = session.next = next;
    session.noted_end = session.end = session_end(recovered.notes, name).value_or(0);
    session.journalled = true;
    notes::for_each_under(recovered.notes, fmt::format("{}{} ", notes::gap, name),
                          [&](std::string_view /*slot*/, const std::string& value) {
                            std::uint64_t first = 0;
                            std::uint64_t end = 0;
                            std::uint64_t index = 0;
                            std::istringstream(value) >> first >> end >> index;
                            // A note comes just before its gap, which a kill may have prevented.
                            if (end > session.next) return;
                            session.gaps.add({first, end});
                            session.gap_count = std::max(session.gap_count, index + 1);
                          });
    if (name == notes::find(recovered.notes, notes::source)) latest_recovered_ = &session;
  }
}

Session& Sessions::find(const Packet& packet) {
  const SessionId& id = packet.session;
  const auto later = by_start_.upper_bound({id, packet.send_time});
  const bool known = later != by_start_.begin() && std::prev(later)->second.id == id;
  Session* session = known ? &std::prev(later)->second : &make(id, 0);
  if (id.transport != Transport::iex) return *session;

  if (restarts(*session, packet)) {
    // A later run may be known already, from a packet that overtook this one.
    const bool overtaken = later != by_start_.end() && later->second.id == id;
    session = overtaken ? &later->second : &make(id, packet.send_time);
  }
  return *session;
}

Session& Sessions::of(const Packet& packet) {
  Session& session = find(packet);
  session.note_sent(packet);
  return session;
}

bool Sessions::has_restarted(const Session& session) const {
  const auto later = by_start_.upper_bound({session.id, session.since});
  return later != by_start_.end() && later->second.id == session.id;
}

const Session* Sessions::run_before(const Session& session) const {
  const auto at = by_start_.lower_bound({session.id, session.since});
  if (at == by_start_.begin() || std::prev(at)->second.id != session.id) return nullptr;
  return &std::prev(at)->second;
}

Session& Sessions::make(const SessionId& id, TimeNs since) {
  Session& session = by_start_[{id, since}];
  session.id = id;
  session.since = since;
  if (id.transport != Transport::custom) {
    session.name = name_of(id);
  } else if (id.low == 0) {
    session.name = fmt::format("{}/{}", custom_name_, id.high);
  } else {
    session.name = fmt::format("{}/{}/{}", custom_name_, id.low, id.high);
  }
  if (since != 0) {
    session.name += '@' + format_time(since);
    session.first = 1;
  }
  return session;
}

}  // namespace fanwire::feed
