// The C API's pollers and subscriptions, and its ways to other hosts.
#include "capi/boundary.hpp"
#include "capi/route.hpp"
#include "fanwire/inspect.hpp"
#include "fanwire/subscriber.hpp"

using namespace fanwire;
using namespace fanwire::capi;

// NOLINTBEGIN(readability-identifier-naming): the C header names them.
struct fanwire_poller : Handle, Poller {
  using Poller::Poller;
};
struct fanwire_subscription : Handle {
  std::optional<Subscription> subscription;
};
struct fanwire_remote : Handle, Route {
  using Route::Route;
};
// NOLINTEND(readability-identifier-naming)

namespace {

using detail::Record;

// What the header's inline function reads.
static_assert(sizeof(fanwire_record) == sizeof(Record) &&
              FANWIRE_RECORD_SIZE_MASK == Record::length_mask &&
              offsetof(fanwire_record, head) == offsetof(Record, head) &&
              offsetof(fanwire_record, key_id) == offsetof(Record, key) &&
              offsetof(fanwire_record, index) == offsetof(Record, index) &&
              offsetof(fanwire_record, time) == offsetof(Record, time));

template <class One, class Other>
constexpr bool same_value(One one, Other other) {
  return static_cast<int>(one) == static_cast<int>(other);
}

// Both languages number these alike, so a change on one side must not go unnoticed.
static_assert(same_value(FANWIRE_EVENT_SUBSCRIBED, Event::Kind::subscribed) &&
              same_value(FANWIRE_EVENT_CAUGHT_UP, Event::Kind::caught_up) &&
              same_value(FANWIRE_EVENT_CHANGED, Event::Kind::changed) &&
              same_value(FANWIRE_EVENT_GAP, Event::Kind::gap) &&
              same_value(FANWIRE_EVENT_ENGINE_LOST, Event::Kind::engine_lost) &&
              same_value(FANWIRE_EVENT_ENGINE_BACK, Event::Kind::engine_back) &&
              same_value(FANWIRE_EVENT_STALLED, Event::Kind::stalled) &&
              same_value(FANWIRE_EVENT_RESUMED, Event::Kind::resumed) &&
              same_value(FANWIRE_EVENT_END, Event::Kind::end) &&
              same_value(FANWIRE_EVENT_FAILED, Event::Kind::failed));
static_assert(same_value(FANWIRE_GAP_FEED, Gap::Cause::feed) &&
              same_value(FANWIRE_GAP_REMOVED, Gap::Cause::removed) &&
              same_value(FANWIRE_GAP_DAMAGED, Gap::Cause::damaged) &&
              same_value(FANWIRE_GAP_TORN, Gap::Cause::torn));

/// A C enum may hold any number, which C++ may read only as an integer.
template <class Value, std::size_t Count, class Constant>
Value choose(const Constant& constant, const std::array<Value, Count>& values, const char* name) {
  unsigned number = 0;
  static_assert(sizeof number == sizeof constant);
  std::memcpy(&number, &constant, sizeof number);
  if (number >= Count) throw BadArgument(std::to_string(number) + " is no " + name);
  return values[number];
}

std::optional<Position> position_of(const fanwire_position& position) {
  const std::array<std::optional<Position>, 7> by_kind = {
      std::nullopt,
      Position::now(),
      Position::earliest(),
      Position::sequence(position.sequence),
      Position::time(position.time),
      Position::snapshot(),
      Position::source(or_empty(position.source), position.sequence)};
  return choose(position.kind, by_kind, "fanwire_position_kind");
}

std::vector<std::string> strings_of(const fanwire_bytes* items, std::size_t count) {
  std::vector<std::string> strings;
  for (const fanwire_bytes item : array_of(items, count, "the array of keys or prefixes")) {
    strings.emplace_back(view_of(item));
  }
  return strings;
}

SubscribeOptions options_of(const fanwire_subscribe_options& given, std::string_view stream) {
  constexpr std::array lags{OnLag::lossless, OnLag::conflate, OnLag::disconnect};
  return {.keys = strings_of(given.keys, given.key_count),
          .prefixes = strings_of(given.prefixes, given.prefix_count),
          .from = position_of(given.from).value_or(Position::now()),
          .until = position_of(given.until),
          .speed = given.speed,
          .on_lag = choose(given.on_lag, lags, "fanwire_on_lag"),
          .cursor = or_empty(given.cursor),
          .name = or_empty(given.name),
          .tag = given.tag,
          .dir = dir_of(given.dir),
          .remote = given.remote != nullptr ? own(given.remote, "the remote").to_subscribe(stream)
                                            : nullptr};
}

cascade::EtcdOptions etcd_of(const fanwire_etcd_options& given) {
  cascade::EtcdOptions etcd{.ca_file = or_empty(given.ca_file),
                            .cert_file = or_empty(given.cert_file),
                            .key_file = or_empty(given.key_file),
                            .user = or_empty(given.user),
                            .password = or_empty(given.password)};
  if (given.endpoints != nullptr) etcd.endpoints = {given.endpoints};
  if (given.prefix != nullptr) etcd.prefix = given.prefix;
  return etcd;
}

[[gnu::noinline]] void tell(const Event& event, fanwire_on_event* on_event, void* context) {
  if (on_event == nullptr) return ThrowOnLoss()(event);
  const bool is_gap = event.kind == Event::Kind::gap;
  const std::string reason = is_gap ? describe(event.gap) : event.reason;
  const fanwire_event converted{
      static_cast<fanwire_event_kind>(event.kind),
      event.sequence,
      event.tag,
      reason.c_str(),
      is_gap ? static_cast<fanwire_gap_cause>(event.gap.cause) : FANWIRE_GAP_NONE,
      event.gap.first,
      event.gap.count};
  on_event(context, &converted);
}

std::size_t poll(Poller& poller, fanwire_on_message* on_message, fanwire_on_event* on_event,
                 void* context) {
  return poller.poll(
      [=](const Message& message) {
        const fanwire_message converted{message.sequence,
                                        message.time,
                                        to_c(message.text()),
                                        message.tag,
                                        static_cast<fanwire_key_id>(message.key_id),
                                        message.names.base};
        on_message(context, &converted);
      },
      [=](const Event& event) { tell(event, on_event, context); });
}

Subscription& subscription_of(fanwire_subscription* handle) {
  return *own(handle, "the subscription").subscription;
}

}  // namespace

fanwire_status fanwire_connect(const fanwire_remote_options* options, fanwire_remote** remote) {
  return guarded([&] {
    fanwire_remote*& made = cleared(remote, "the place for the remote");
    const fanwire_remote_options given = or_defaults(options);
    std::vector<std::string> addresses;
    for (const char* address : array_of(given.addresses, given.address_count, "the addresses")) {
      addresses.emplace_back(required(address, "an address"));
    }
    // An unset variable must not turn encryption off.
    if (given.secret_file != nullptr && *given.secret_file == '\0') {
      throw BadArgument("the secret file's name is empty");
    }
    ConnectOptions converted{.secret_file = or_empty(given.secret_file),
                             .keep_trying = given.keep_trying};
    if (given.timeout_ms != 0) converted.timeout = std::chrono::milliseconds(given.timeout_ms);
    made = new fanwire_remote(addresses, etcd_of(given.etcd), std::move(converted));
  });
}

void fanwire_remote_close(fanwire_remote* remote) { to_free(remote).reset(); }

fanwire_bytes fanwire_message_key(const fanwire_message* message) {
  const detail::KeyNames names{static_cast<const std::byte*>(message->key_table)};
  return to_c(names[KeyId{message->key_id}]);
}

fanwire_status fanwire_poller_create(fanwire_wait_mode wait, fanwire_poller** poller) {
  return guarded([&] {
    constexpr std::array waits{Wait::futex, Wait::spin, Wait::descriptor};
    fanwire_poller*& made = cleared(poller, "the place for the poller");
    made = new fanwire_poller(choose(wait, waits, "fanwire_wait_mode"));
  });
}

void fanwire_poller_close(fanwire_poller* poller) { to_free(poller).reset(); }

fanwire_status fanwire_subscribe(fanwire_poller* poller, const char* stream,
                                 const fanwire_subscribe_options* options,
                                 fanwire_subscription** subscription) {
  return guarded([&] {
    if (subscription != nullptr) *subscription = nullptr;
    // First, so that no subscription is made whose handle cannot be.
    auto handle = std::make_unique<fanwire_subscription>();
    const std::string_view name = required(stream, "the stream's name");
    handle->subscription =
        own(poller, "the poller").subscribe(name, options_of(or_defaults(options), name));
    if (subscription != nullptr) *subscription = handle.release();
  });
}

fanwire_status fanwire_poll(fanwire_poller* poller, fanwire_on_message* on_message,
                            fanwire_on_event* on_event, void* context, size_t* calls) {
  return counting(calls, [&](std::size_t& made) {
    made = poll(own(poller, "the poller"), required(on_message, "on_message"), on_event, context);
  });
}

[[gnu::flatten]] fanwire_status fanwire_poll_runs(fanwire_poller* poller, fanwire_on_run* on_run,
                                                  fanwire_on_event* on_event, void* context,
                                                  size_t* calls) {
  return counting(calls, [&](std::size_t& made) {
    required(on_run, "on_run");
    required(on_event, "on_event");
    own(poller, "the poller").poll_deliveries([&](std::span<const detail::Delivery> found) {
      for (const detail::Delivery& each : found) {
        made += std::size_t{each.count} * each.tag_count;
        if (each.event != nullptr) [[unlikely]] {
          tell(*each.event, on_event, context);
          continue;
        }
        const fanwire_run run{each.count,     each.tags,
                              each.tag_count, reinterpret_cast<const char*>(each.base),
                              each.offsets,   each.base_sequence,
                              each.names.base};
        on_run(context, &run);
      }
    });
  });
}

fanwire_status fanwire_wait(fanwire_poller* poller, int64_t timeout_ns) {
  return guarded([&] {
    std::optional<std::chrono::nanoseconds> timeout;
    if (timeout_ns >= 0) timeout.emplace(timeout_ns);
    if (own(poller, "the poller").wait(timeout)) return FANWIRE_OK;
    return poller->done() ? FANWIRE_DONE : FANWIRE_TIMED_OUT;
  });
}

fanwire_status fanwire_poller_run(fanwire_poller* poller, fanwire_on_message* on_message,
                                  fanwire_on_event* on_event, void* context) {
  return guarded([&] {
    required(on_message, "on_message");
    while (own(poller, "the poller").wait()) poll(*poller, on_message, on_event, context);
  });
}

void fanwire_poller_stop(fanwire_poller* poller) {
  if (is_own(poller)) poller->stop();
}

bool fanwire_poller_done(const fanwire_poller* poller) { return !is_own(poller) || poller->done(); }

fanwire_status fanwire_poller_descriptor(const fanwire_poller* poller, int* descriptor) {
  return guarded([&] {
    int& place = *required(descriptor, "the place for the descriptor");
    place = own(poller, "the poller").descriptor();
  });
}

fanwire_status fanwire_subscription_add_key(fanwire_subscription* subscription, fanwire_bytes key) {
  return guarded([&] { subscription_of(subscription).add_key(view_of(key)); });
}

fanwire_status fanwire_subscription_remove_key(fanwire_subscription* subscription,
                                               fanwire_bytes key) {
  return guarded([&] { subscription_of(subscription).remove_key(view_of(key)); });
}

fanwire_status fanwire_subscription_add_prefix(fanwire_subscription* subscription,
                                               fanwire_bytes prefix) {
  return guarded([&] { subscription_of(subscription).add_prefix(view_of(prefix)); });
}

fanwire_status fanwire_subscription_remove_prefix(fanwire_subscription* subscription,
                                                  fanwire_bytes prefix) {
  return guarded([&] { subscription_of(subscription).remove_prefix(view_of(prefix)); });
}

fanwire_status fanwire_subscription_commit(fanwire_subscription* subscription) {
  return guarded([&] { subscription_of(subscription).commit(); });
}

fanwire_status fanwire_subscription_commit_through(fanwire_subscription* subscription,
                                                   uint64_t last) {
  return guarded([&] { subscription_of(subscription).commit(last); });
}

bool fanwire_subscription_ended(const fanwire_subscription* subscription) {
  return !is_own(subscription) || subscription->subscription->ended();
}

void fanwire_subscription_close(fanwire_subscription* subscription) {
  const auto owned = to_free(subscription);
  if (owned) guarded([&] { owned->subscription->close(); });
}

fanwire_status fanwire_read_range(const char* stream, const char* dir, const fanwire_remote* remote,
                                  fanwire_range* range) {
  return guarded([&] {
    fanwire_range& place = *required(range, "the place for the range");
    const std::string_view name = required(stream, "the stream's name");
    const Range held = remote != nullptr ? read_range(name, *own(remote, "the remote").to_ask(name))
                                         : read_range(name, dir_of(dir));
    place = {held.first_seq, held.last_seq, held.first_time, held.last_time, held.bytes};
  });
}
