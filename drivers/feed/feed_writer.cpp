#include "feed/feed_writer.hpp"

#include <fmt/format.h>

#include "feed/calendar.hpp"

namespace fanwire::feed {

FeedWriter::FeedWriter(Stream& stream, Log log, std::unique_ptr<Decoder> custom)
    : stream_(stream),
      tally_(stream, std::move(log)),
      mold_(MoldProtocol(stream.recovered().notes)),
      custom_(std::move(custom)),
      announced_(stream.recovered().notes.contains(incremental_note) &&
                 (custom_ || stream.recovered().notes.contains(notes::time_zone))) {
  if (custom_) check_protocol_name(custom_->name());
  constexpr std::size_t note_bytes = 256;
  for (std::string* text : {&note_name_, &note_value_, &saved_note_}) text->reserve(note_bytes);
  static_cast<void>(announce());  // On a full disk, `begin` tries again.
}

bool FeedWriter::parse(Bytes datagram, Packet& packet) const {
  if (!custom_) return parse_packet(datagram, packet);
  return custom_->parse(datagram, packet) && packet.session.transport == Transport::custom;
}

Decoder* FeedWriter::decoder_of(Transport transport) noexcept {
  if (transport == Transport::custom) return custom_.get();
  if (custom_) return nullptr;
  return transport == Transport::mold ? static_cast<Decoder*>(&mold_) : &iex_;
}

Status FeedWriter::announce() {
  if (announced_) return Status::ok;
  Batch batch = untimed_batch();
  Status status = custom_ ? Status::ok : batch.note(notes::time_zone, exchange_time_zone);
  if (status == Status::ok) status = batch.note(incremental_note, "1");
  announced_ = status == Status::ok;
  return status;
}

Status FeedWriter::begin(const Source& source) {
  source_.clear();
  Status status = announce();
  Batch batch = untimed_batch();
  if (status == Status::ok)
    status = decoder_of(source.transport)->begin(batch, source.locate_scope);
  if (status == Status::ok) status = batch.begin_source(source.name, source.next_number);
  if (status == Status::ok) status = batch.note(notes::source, source.name);
  if (status != Status::ok) return status;
  source_ = source.name;
  tally_.sessions.add();
  return Status::ok;
}

Status FeedWriter::resume(Session& session) {
  if (source_ == session.name) return Status::ok;
  if (!session.journalled) session.first_sequence = stream_.last_sequence() + 1;
  session.journalled = true;
  const Status status = save(session);
  if (status != Status::ok) return status;
  return begin({.name = session.name,
                .next_number = session.next,
                .transport = session.id.transport,
                .locate_scope = session.name});
}

Status FeedWriter::write(Session& session, Packet& packet, TimeNs time) {
  Decoder& decoder = *decoder_of(session.id.transport);
  if (session.sample_number == 0) session.sample(packet.first, decoder.first_message(packet));
  session.note_sent(packet);
  Status status = resume(session);
  if (status != Status::ok) return status;
  status = decoder.write(stream_, packet, time);
  tally_.messages.add(packet.first - session.next);
  session.next = packet.first;
  return status;
}

Status FeedWriter::skip_to(Session& session, std::uint64_t number) {
  if (session.first == 0) session.first = session.whole_from = session.next = number;
  const std::uint64_t first = session.next;
  if (number <= first) return Status::ok;

  Status status = resume(session);
  if (status != Status::ok) return status;
  note_value_.clear();
  fmt::format_to(std::back_inserter(note_value_), "{} {} {}", first, number, session.gap_count);
  status = note(notes::gap, session,
                fmt::format_int(session.gap_count % Session::noted_gaps_max).c_str());
  if (status == Status::ok) status = untimed_batch().gap(first, number - first);
  if (status != Status::ok) return status;

  session.gaps.add({first, number});
  ++session.gap_count;
  session.whole_from = session.next = number;
  tally_.gaps.add();
  tally_.missing.add(number - first);
  tally_.losses.write([&] { return describe_gap(session.name, first, number); });
  return Status::ok;
}

Status FeedWriter::save(const Session& session) {
  if (!session.journalled) return Status::ok;
  session.write_note(note_value_);
  if (note_value_ == saved_note_) return Status::ok;
  const Status status = note(notes::session, session);
  if (status == Status::ok) saved_note_ = note_value_;
  return status;
}

Status FeedWriter::note_end(Session& session, const std::function<void()>& on_end) {
  const std::uint64_t end = session.journalled && session.end == session.next ? session.end : 0;
  if (end == session.noted_end) return Status::ok;
  note_value_ = end == 0 ? "" : fmt::format_int(end).c_str();
  const Status status = note(notes::end, session);
  if (status != Status::ok) return status;
  session.noted_end = end;
  if (end != 0 && on_end) on_end();
  return Status::ok;
}

Status FeedWriter::note(std::string_view prefix, const Session& session, std::string_view suffix) {
  note_name_.assign(prefix).append(session.name);
  if (!suffix.empty()) note_name_.append(" ").append(suffix);
  return untimed_batch().note(note_name_, note_value_);
}

}  // namespace fanwire::feed
