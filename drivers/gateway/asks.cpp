// What the loop does for its receivers' requests, and for its owner's.
#include <fmt/core.h>

#include "fanwire/remote.hpp"
#include "fanwire/sources.hpp"
#include "gateway/loop.hpp"
#include "gateway/requests.hpp"
#include "link/codec.hpp"

namespace fanwire::gateway {

using Cause = link::End::Cause;

void Loop::refuse(Peer& peer, link::End end) {
  door_->refusals.add();
  peer.finish(std::move(end), now_);
}

std::shared_ptr<Service> Loop::find_service(Peer& peer, const std::string& stream) {
  if (const auto found = services_.find(stream); found != services_.end()) return found->second;
  refuse(peer, {Cause::unknown_stream, fmt::format("it serves no stream named '{}'", stream)});
  return nullptr;
}

bool Loop::count_keys(Peer& peer, std::size_t keys) {
  if (keys_ - peer.keys + keys > options_.limits.keys) {
    refuse(peer, {Cause::unavailable,
                  fmt::format("the gateway's receivers would have more than its limit of {} keys",
                              options_.limits.keys)});
    return false;
  }
  keys_ = keys_ - std::exchange(peer.keys, keys) + keys;
  return true;
}

void Loop::look_up(Peer& peer, std::function<Notices()> make, std::function<void(Peer&)> then) {
  if (look_ups_ >= options_.limits.queries) {
    return refuse(
        peer, {Cause::unavailable,
               fmt::format("the gateway is at its limit of {} queries", options_.limits.queries)});
  }
  ++look_ups_;
  queries_.post([this, asker = peer.weak_from_this(), make = std::move(make),
                 then = std::move(then)]() mutable {
    Notices notices;
    try {
      if (!asker.expired()) notices = make();
    } catch (const std::exception&) {
      notices = {refusal_of(std::current_exception())};
    }
    post([this, asker, notices = std::move(notices), then = std::move(then)] {
      --look_ups_;
      const std::shared_ptr<Peer> still = asker.lock();
      if (!still || still->finishing()) return;
      agenda_.make_due(*still);
      for (const link::Notice& notice : notices) {
        if (const auto* end = std::get_if<link::End>(&notice)) return refuse(*still, *end);
        still->tell(notice, now_);
      }
      then(*still);
    });
  });
}

void Loop::welcome(Peer& peer, Sequence last, std::function<void(Peer&)> then) {
  link::Welcome welcome = peer.service()->welcome();
  const auto make = [service = peer.service(), welcome, last,
                     source = std::make_shared<std::string>()]() mutable {
    welcome.notes = read_notes(service->name, service->dir);
    Notices notices{welcome};
    if (last == 0 || last > welcome.range.last_seq) return notices;
    SourceNumbers numbers(service->name, service->dir);
    if (const SourceNumber found = numbers.of(last); !found.source.empty()) {
      *source = found.source;
      notices.emplace_back(Event{.kind = Event::Kind::control,
                                 .sequence = last + 1,
                                 .control = {.name = *source, .number = found.number + 1}});
    }
    return notices;
  };
  // The event has only a view of the source's name, which `make` holds.
  look_up(peer, make, [make, then = std::move(then)](Peer& asker) { then(asker); });
}

Upstream Loop::upstream_of(const std::string& stream) const {
  const auto found = upstreams_.find(stream);
  Upstream upstream = found == upstreams_.end() ? Upstream{} : found->second;
  upstream.path.push_back(id_);
  return upstream;
}

void Loop::take_asks(Peer& peer) {
  // About a thousand keys, which take some tens of microseconds to decode.
  constexpr std::size_t long_bytes_min = 16'384;
  constexpr std::size_t change_weight_max = 256;
  try {
    while (!peer.finishing()) {
      // The rest wait in the link, which stops taking them, until these are made and told.
      peer.heard = peer.change_weight >= change_weight_max;
      if (peer.heard) return;
      if (auto bytes = peer.sender().take_long_ask(long_bytes_min)) {
        return decode_elsewhere(peer, std::move(*bytes));
      }
      std::optional<link::Ask> ask = peer.sender().next_ask();
      if (!ask) return;
      act_on(peer, *ask);
    }
  } catch (const Error& error) {
    refuse(peer, {Cause::refused, error.what()});
  }
}

void Loop::count_ask_bytes(Peer& peer) {
  // Short requests are never the ones that are turned away.
  constexpr std::size_t free_bytes = 16'384;
  const std::size_t bytes = peer.sender().ask_bytes() + peer.lent_ask_bytes;
  ask_bytes_ = ask_bytes_ - std::exchange(peer.ask_bytes, bytes) + bytes;
  if (bytes > free_bytes && ask_bytes_ > options_.limits.request_bytes) {
    door_->refusals.add();
    peer.abort({Cause::unavailable,
                fmt::format("the gateway is at its limit of {} bytes of unfinished requests",
                            options_.limits.request_bytes)});
  }
}

void Loop::decode_elsewhere(Peer& peer, std::string bytes) {
  peer.lent_ask_bytes = bytes.size();
  queries_.post([this, asker = peer.weak_from_this(), bytes = std::move(bytes)] {
    std::variant<link::End, link::Ask> outcome;
    try {
      outcome = link::decode_ask(as_bytes(bytes));
    } catch (const std::exception&) {
      outcome = refusal_of(std::current_exception());
    }
    post([this, asker, outcome = std::move(outcome)]() mutable {
      const std::shared_ptr<Peer> still = asker.lock();
      if (!still || still->finishing()) return;
      still->heard = true;
      still->lent_ask_bytes = 0;
      agenda_.make_due(*still);
      auto* const ask = std::get_if<link::Ask>(&outcome);
      if (ask == nullptr) return refuse(*still, std::get<link::End>(outcome));
      try {
        still->sender().accept_long_ask(*ask);
        act_on(*still, *ask);
      } catch (const Error& error) {
        refuse(*still, {Cause::refused, error.what()});
      }
      // A million keys that were refused take long to free.
      if (still->finishing()) queries_.post([refused = std::move(*ask)] {});
    });
  });
}

void Loop::act_on(Peer& peer, link::Ask& ask) {
  peer.has_asked = true;
  std::visit([&](auto& wish) { on_ask(peer, wish); }, ask);
}

void Loop::on_ask(Peer& peer, link::Query& query) {
  if (!find_service(peer, query.stream)) return;
  look_up(
      peer,
      [this, query] {
        return Notices{link::Answer{answer(query.stream, query.question, options_.dir)}};
      },
      [this](Peer& asker) { asker.finish({}, now_); });
}

void Loop::on_ask(Peer& peer, link::Subscribe& request) {
  if (request.relay != 0) {
    link::Welcome only_path;
    only_path.path = upstream_of(request.stream).path;
    if (std::ranges::count(only_path.path, request.relay) != 0) {
      return refuse(peer,
                    {Cause::loop, fmt::format("'{}' comes here through the relay that asks for "
                                              "it, so its upstreams form a loop",
                                              request.stream)});
    }
    if (!services_.contains(request.stream)) peer.tell(only_path, now_);
  }
  const std::shared_ptr<Service> service = find_service(peer, request.stream);
  if (!service) return;
  if (service->draining) {
    return refuse(peer, {Cause::draining, fmt::format("it is giving up '{}'", service->name),
                         service->elsewhere});
  }
  if (!count_keys(peer, keys_of(request))) return;
  peer.join(service, request, now_);
  if (request.relay == 0) return shards_.subscribe(peer, std::move(request));
  const bool by_sequence = request.from.kind == Position::Kind::sequence && !resumes(request);
  const Sequence last =
      by_sequence && request.controls ? std::max<Sequence>(request.from.value, 1) - 1 : 0;
  welcome(peer, last, [this, request = std::move(request)](Peer& asker) mutable {
    shards_.subscribe(asker, std::move(request));
  });
}

void Loop::on_ask(Peer& peer, link::KeyChange& change) {
  const std::size_t count = change.texts.size();
  constexpr std::size_t keys_per_weight = 64;
  peer.change_weight += 1 + count / keys_per_weight;
  if (count_keys(peer, peer.keys + (change.add ? count : 0))) {
    shards_.change_keys(peer, std::move(change));
  }
}

std::vector<Peer*> Loop::receivers_of(const Service& service) {
  std::vector<Peer*> receivers;
  for (const auto& [id, peer] : peers_) {
    if (peer->service().get() != &service) continue;
    receivers.push_back(peer.get());
    agenda_.make_due(*peer);
  }
  return receivers;
}

void Loop::add(const std::shared_ptr<Service>& service) {
  service->upstream = upstream_of(service->name);
  services_[service->name] = service;
}

void Loop::remove(const std::string& stream) {
  upstreams_.erase(stream);
  const auto gone = services_.extract(stream);
  if (!gone) return;
  const link::End end{Cause::unavailable, fmt::format("it no longer serves '{}'", stream),
                      gone.mapped()->elsewhere};
  for (Peer* peer : receivers_of(*gone.mapped())) peer->abort(end);
}

void Loop::set_upstream(const std::string& stream, Upstream upstream) {
  upstreams_[stream] = std::move(upstream);
  const auto found = services_.find(stream);
  if (found == services_.end()) return;
  found->second->upstream = upstream_of(stream);
  for (Peer* peer : receivers_of(*found->second)) peer->tell_standing(now_);
}

void Loop::move_subscribers(const Service& service, std::span<const port::Endpoint> addresses) {
  std::vector<Peer*> movable = receivers_of(service);
  std::erase_if(movable, [](Peer* peer) {
    return peer->is_relay() || !peer->figures()->staying || peer->leaving();
  });
  for (std::size_t at = 0; at < std::min(movable.size(), addresses.size()); ++at) {
    movable[at]->send_away({addresses[at]}, now_);
  }
}

void Loop::drain(Service& service, std::vector<port::Endpoint> elsewhere) {
  service.draining = true;
  service.elsewhere = elsewhere;
  for (Peer* peer : receivers_of(service)) {
    peer->send_away(elsewhere, now_);
    if (!elsewhere.empty()) std::ranges::rotate(elsewhere, elsewhere.begin() + 1);
  }
}

}  // namespace fanwire::gateway
