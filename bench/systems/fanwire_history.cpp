#include "systems/fanwire_history.hpp"

#include <csignal>

namespace fanwire::bench {
namespace {

TimeNs time_of(std::uint32_t index) {
  constexpr TimeNs first_time = 1'700'000'000'000'000'000;
  return first_time + TimeNs{index} * 1000;
}

/// All but a seek go on to their end, so that a stray message is counted.
[[gnu::flatten]] void take(Poller& poller, Subscription subscription, const Query& query,
                           Answer& answer) {
  const auto on_message = [&](const Message& message) { answer(message.payload); };
  while (!subscription.ended()) {
    poller.poll(on_message);
    if (query.kind == Query::Kind::seek && answer.complete()) subscription.close();
  }
  poller.poll(on_message);  // It lets the subscription go, which the next query must not pay for.
}

Engine* engine_to_stop = nullptr;

}  // namespace

void publish_history(const History& history, Stream& stream) {
  const std::vector<KeyId> ids = define_keys(stream, history.keys);
  for (auto index = static_cast<std::uint32_t>(stream.last_sequence()); index < history.messages;) {
    Batch batch = stream.batch(time_of(index));
    for (const std::uint32_t end = std::min(index + burst_messages, history.messages); index < end;
         ++index) {
      const KeyId id = ids[history.key_of(index)];
      batch.set_time(time_of(index));
      if (history.empty_payloads) {
        check(batch.publish(id, ""));
      } else {
        publish<small_payload_bytes>(batch, id, history.stamp(index));
      }
    }
  }
}

void fill_journal(const History& history, const std::filesystem::path& dir) {
  Round round(sustained_round_limit);
  round.start("publisher", [&]() -> Figures {
    Engine engine({.dir = dir});
    publish_history(history, engine.open(stream_name));
    engine.close();
    require_count(read_range(stream_name, dir).last_seq, history.messages);
    return {};
  });
  static_cast<void>(round.finish());
}

SubscribeOptions options_of(const Query& query, const std::filesystem::path& dir) {
  if (query.kind == Query::Kind::seek) {
    return {.from = Position::time(time_of(query.value)), .dir = dir};
  }
  SubscribeOptions options{.from = Position::earliest(), .until = Position::now(), .dir = dir};
  if (query.kind == Query::Kind::key) options.keys = {key_name(query.value)};
  if (query.kind == Query::Kind::snapshot) options.from = Position::snapshot();
  return options;
}

void NewSubscriber::read(const Query& query, Answer& answer) const {
  const SubscribeOptions options = options_of(query, dir_);
  answer.begin();
  Subscriber subscriber(stream_name, options, Wait::spin);
  take(subscriber, subscriber, query, answer);
}

FanwireNew::FanwireNew(Round& round, std::filesystem::path store) : dir_(std::move(store)) {
  round.start_bystander("engine", [&] {
    pin_thread(cpus().publisher);
    Engine engine({.dir = dir_});
    engine.open(stream_name);
    // The next round must find a journal that was closed cleanly.
    engine_to_stop = &engine;
    static_cast<void>(std::signal(SIGTERM, [](int) { engine_to_stop->stop(); }));
    settle();
    opened_->raise();
    engine.run();
  });
}

FanwireConnected::Reader::Reader(const FanwireConnected& system) : FanwireNew::Reader(system) {
  poller_.subscribe(stream_name, {.keys = {"idle"}, .dir = dir()});
  await_caught_up(poller_, 1);
}

void FanwireConnected::Reader::read(const Query& query, Answer& answer) {
  const SubscribeOptions options = options_of(query, dir());
  answer.begin();
  take(poller_, poller_.subscribe(stream_name, options), query, answer);
}

}  // namespace fanwire::bench
