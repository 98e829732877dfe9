#include "rig.hpp"

namespace fanwire::link::test {

std::size_t Path::send(std::span<const port::Outgoing> datagrams) {
  datagrams = datagrams.first(std::min(datagrams.size(), takes_at_once));
  for (const port::Outgoing& datagram : datagrams) {
    const std::size_t size = datagram.payload.size();
    offered_bytes += size;
    if (drops && drops(datagram.payload)) continue;
    port_.faults() = faults;
    if (bytes_per_second != 0) {
      const Instant now = simulation_.now();
      last_wait = std::max(*free_at, now) - now;
      if (last_wait > buffer) {
        overflowed_bytes += size;
        continue;
      }
      *free_at = now + last_wait +
                 Duration(std::llround(1e9 * static_cast<double>(size) / bytes_per_second));
      port_.faults().delay += *free_at - now;
    }
    port_.send({&datagram, 1});
  }
  return datagrams.size();
}

Sequence Server::published_end(Instant now) const {
  return journal.shape().first +
         std::min(count, history + static_cast<std::uint64_t>((now - started) / live_interval));
}

void Server::turn(Instant now) {
  if (!acceptor) acceptor.emplace(secret, Key::from(std::to_string(random())));
  for (const port::Datagram& datagram : port.receive()) {
    if (sender && !sender->ended() && connection_of(datagram.payload) == sender->id()) {
      sender->on_packet(datagram.payload, datagram.source, now);
    } else if (const auto admission =
                   acceptor->on_packet(datagram.payload, datagram.source, now, out)) {
      sender = std::make_unique<Sender>(*admission, options, now);
      sender->set_source(journal);
      next_ = 0;
    }
  }
  if (sender) {
    while (const std::optional<Ask> ask = sender->next_ask()) take(*ask, now);
    if (next_ != 0) serve(now);
    sender->flush(now, out);
  }
  out.send();
}

void Server::take(const Ask& ask, Instant now) {
  if (on_ask) return on_ask(ask, now);
  if (const auto* subscribe = std::get_if<Subscribe>(&ask)) {
    keys_.reset();
    if (!subscribe->everything) keys_.emplace(subscribe->keys.begin(), subscribe->keys.end());
    next_ = subscribe->resume ? subscribe->resume->at.next : subscribe->from.value;
    live_ = false;
    sender->add(Event{Event::Kind::subscribed, next_}, now, out);
  } else if (next_ != 0) {
    const auto& change = std::get<KeyChange>(ask);
    if (keys_->erase(change.texts.at(0)) == 0) keys_->insert(change.texts.at(0));
    sender->add(Event{Event::Kind::changed, next_}, now, out);
  }
}

void Server::serve(Instant now) {
  const Sequence end = published_end(now);
  for (int bursts = 0; bursts < 8 && sender->wants_more(now); ++bursts) {
    std::vector<Message> burst;
    for (const Sequence stop = std::min(end, next_ + 1 + random() % burst_max); next_ < stop;
         ++next_) {
      const Message message = journal.at(next_);
      if (!keys_ || message.key().empty() || keys_->contains(message.key())) {
        burst.push_back(message);
      }
    }
    sender->add(Burst(burst), now, out);
    if (next_ < end) continue;
    if (!std::exchange(live_, true)) sender->add(Event{Event::Kind::caught_up, next_}, now, out);
    if (finishes && next_ == journal.shape().first + count) {
      sender->add(Event{Event::Kind::end, next_}, now, out);
      sender->add(End{}, now, out);
      next_ = 0;
      return;
    }
    break;
  }
  sender->add(Progress{{.at = {next_}}, end - 1}, now, out);
}

Instant Server::deadline(Instant now) const {
  if (!out.empty()) return now;
  if (!sender) return never;
  Instant deadline = sender->next_deadline();
  if (next_ != 0 && sender->wants_more(now)) {
    const Sequence last_end = journal.shape().first + count;
    if (next_ < published_end(now) || !live_ || (finishes && next_ == last_end)) return now;
    if (next_ < last_end)
      deadline = std::min(deadline, now + live_interval - (now - started) % live_interval);
  }
  return deadline;
}

void Client::turn(Instant now) {
  if (!receiver || (receiver->ended() && !end)) {
    Subscribe subscribe{.stream = "synthetic", .everything = !keys};
    if (keys) subscribe.keys.assign(keys->begin(), keys->end());
    if (next == 0) {
      next = journal.shape().first;
      subscribe.from = Position::sequence(next);
    } else {
      subscribe.resume = Bookmark{.at = {next}};
    }
    receiver =
        std::make_unique<Receiver>(server_address, first_ask.value_or(subscribe), options,
                                   Key::from(std::to_string(seed << 20 | connections++)), now);
    names_.clear();
    if (change_) receiver->change_keys(*change_);
  }
  for (const port::Datagram& datagram : port.receive()) receiver->on_packet(datagram.payload, now);
  if (now >= paused_until) receiver->deliver(*this);
  receiver->flush(now, out);
  out.send();
}

Instant Client::deadline(Instant now) const {
  if (!out.empty() || (receiver->ended() && !end)) return now;
  return std::min(receiver->next_deadline(), receiver->ready() ? paused_until : never);
}

void Client::toggle(const std::string& key) {
  if (change_) return;
  change_ = {.add = !keys->contains(key), .texts = {key}};
  receiver->change_keys(*change_);
}

bool Client::wants(Sequence sequence) const {
  const std::string_view key = journal.at(sequence).key();
  return !keys || key.empty() || keys->contains(key);
}

void Client::pass_to(Sequence sequence) {
  constexpr Sequence skip_max = 1'000'000;
  if (sequence - next > skip_max) {
    ++faults;
    return;
  }
  for (; next < sequence; ++next) faults += wants(next) ? 1 : 0;
}

void Client::on_message(Sequence sequence, TimeNs time, KeyId key, Bytes payload) {
  pass_to(sequence);
  const Message expected = journal.at(next);
  if (!wants(next++) || time != expected.time || names_.at(key) != expected.key() ||
      as_text(payload) != expected.text()) {
    ++faults;
  }
  ++messages;
}

void Client::on_notice(Notice&& notice) {
  if (watch) watch(notice);
  if (const auto* event = std::get_if<Event>(&notice); event != nullptr && !first_ask) {
    pass_to(event->sequence);
    caught_up |= event->kind == Event::Kind::caught_up;
    if (event->kind == Event::Kind::changed) {
      const std::string key = std::exchange(change_, {}).value().texts.at(0);
      if (keys->erase(key) == 0) keys->insert(key);
    }
  } else if (const auto* progress = std::get_if<Progress>(&notice);
             progress != nullptr && !first_ask) {
    pass_to(progress->bookmark.at.next);
  } else if (auto* last = std::get_if<End>(&notice)) {
    const bool lost = last->cause == End::Cause::silent || last->cause == End::Cause::forgotten ||
                      last->cause == End::Cause::unreachable;
    if (!lost || !reconnects) end = std::move(*last);
  }
}

Rig::Rig(std::uint64_t seed) : simulation(seed), server(down, seed) {
  server.started = now();
  client.seed = seed;
  set_faults({.delay = 50us});
}

Duration Rig::run(Duration time) {
  constexpr Duration turn_time = 5us;
  const Instant start = now();
  while (now() < start + time && !client.end) {
    server.turn(now());
    client.turn(now());
    Instant next = std::min({start + time, server.deadline(now()), client.deadline(now())});
    for (Path* const path : {&down, &up}) {
      if (const auto within = path->wakeup().within) next = std::min(next, now() + *within);
    }
    simulation.advance(client.end ? 0us : std::max(next - now(), turn_time));
  }
  return now() - start;
}

testing::AssertionResult Rig::delivered() const {
  const Sequence reached = client.next - server.journal.shape().first;
  if (client.faults == 0 && client.caught_up && reached == server.count && client.end &&
      client.end->cause == End::Cause::finished) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure()
         << client.faults << " faults, at " << reached << " of " << server.count << "; "
         << (client.end ? client.end->reason : "no end");
}

}  // namespace fanwire::link::test
