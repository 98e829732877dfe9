// The C API's engines, streams and publishers.
#include "capi/boundary.hpp"
#include "fanwire/engine.hpp"
#include "fanwire/publisher.hpp"

using namespace fanwire;
using namespace fanwire::capi;

// NOLINTBEGIN(readability-identifier-naming): the C header names them.
struct fanwire_engine : Engine {
  using Engine::Engine;
};
struct fanwire_publisher : Publisher {
  using Publisher::Publisher;
};
// NOLINTEND(readability-identifier-naming)

namespace {

Stream& stream_of(fanwire_stream* stream) {
  return *reinterpret_cast<Stream*>(required(stream, "the stream"));
}

[[gnu::always_inline]] inline Batch batch_at(Stream& stream, TimeNs time) {
  return time == 0 ? stream.batch() : stream.batch(time);
}

template <class Target>
[[gnu::always_inline]] inline Status publish(Target& target, const fanwire_outgoing& message) {
  return target.publish(view_of(message.key), view_of(message.payload));
}

[[gnu::always_inline]] inline Status publish(Batch& batch, const fanwire_outgoing_by_id& message) {
  return batch.publish(KeyId{message.key_id},
                       view_of({static_cast<const char*>(message.payload), message.payload_size}));
}

/// Publishes the leading messages that have this size, until one is refused, and counts them. With
/// the size known, a record is built and checksummed in registers, as by a C++ caller's own code.
template <std::size_t Size>
[[gnu::always_inline]] inline std::size_t publish_of_size(
    Batch& batch, std::span<const fanwire_outgoing_by_id> messages) {
  std::size_t done = 0;
  for (const fanwire_outgoing_by_id message : messages) {
    const auto* const payload = static_cast<const std::byte*>(message.payload);
    const auto fill = [payload](std::span<std::byte> space) __attribute__((always_inline)) {
#pragma GCC unroll 8
      for (std::size_t at = 0; at < Size; at += 8) {
        std::uint64_t word = detail::load_word(payload + at);
        asm("" : "+r"(word));  // Copied as vectors, each word would be extracted for the checksum.
        std::memcpy(&space[at], &word, sizeof word);
      }
    };
    if (message.payload_size != Size || payload == nullptr ||
        batch.claim(KeyId{message.key_id}, Size, fill) != Status::ok) [[unlikely]] {
      break;
    }
    ++done;
  }
  return done;
}

/// The same for the first message's size, if it is that of a small struct.
template <std::size_t Size = 64>
[[gnu::always_inline]] inline std::size_t publish_structs(
    Batch& batch, std::span<const fanwire_outgoing_by_id> messages) {
  if constexpr (Size == 0) {
    return 0;
  } else {
    return messages.front().payload_size == Size ? publish_of_size<Size>(batch, messages)
                                                 : publish_structs<Size - 8>(batch, messages);
  }
}

template <class Outgoing, class OpenBatch>
[[gnu::always_inline]] inline fanwire_status publish_burst(const Outgoing* messages,
                                                           std::size_t count, std::size_t* taken,
                                                           OpenBatch open_batch) noexcept {
  std::size_t done = 0;
  const fanwire_status outcome = guarded([&] {
    auto batch = open_batch();
    const std::span<const Outgoing> all = array_of(messages, count, "the array of messages");
    if constexpr (std::is_same_v<Outgoing, fanwire_outgoing_by_id>) {
      if (!all.empty()) done = publish_structs(batch, all);
    }
    for (const Outgoing& message : all.subspan(done)) {
      const Status status = publish(batch, message);
      if (status != Status::ok) [[unlikely]] {
        return refusal(status);
      }
      ++done;
    }
    return FANWIRE_OK;
  });
  if (taken != nullptr) *taken = done;
  return outcome;
}

}  // namespace

fanwire_status fanwire_engine_create(const fanwire_engine_options* options,
                                     fanwire_engine** engine) {
  return guarded([&] {
    fanwire_engine*& made = cleared(engine, "the place for the engine");
    const fanwire_engine_options given = or_defaults(options);
    EngineOptions converted{.dir = dir_of(given.dir)};
    if (given.pinned) converted.cpu = given.cpu;
    if (given.log != nullptr) {
      converted.log = [given](std::string_view line) { given.log(given.log_context, to_c(line)); };
    }
    made = new fanwire_engine(std::move(converted));
  });
}

fanwire_status fanwire_engine_close(fanwire_engine* engine) {
  const std::unique_ptr<fanwire_engine> owned(engine);
  return owned ? guarded([&] { owned->close(); }) : FANWIRE_OK;
}

fanwire_status fanwire_engine_open(fanwire_engine* engine, const char* name,
                                   const fanwire_stream_options* options, fanwire_stream** stream) {
  return guarded([&] {
    fanwire_stream*& opened = cleared(stream, "the place for the stream");
    const fanwire_stream_options given = or_defaults(options);
    if (given.retain_age_ns < 0) throw BadArgument("retain_age_ns is negative");
    StreamOptions converted{.prepare_bytes = given.prepare_bytes,
                            .retain = {.bytes = given.retain_bytes,
                                       .count = given.retain_count,
                                       .age = std::chrono::nanoseconds(given.retain_age_ns),
                                       .free_bytes = given.retain_free},
                            .sync = given.sync_always ? Sync::always : Sync::background,
                            .recorded_time = given.recorded_time,
                            .accept_publishers = given.accept_publishers};
    if (given.segment_bytes != 0) converted.segment_bytes = given.segment_bytes;
    opened = reinterpret_cast<fanwire_stream*>(
        &required(engine, "the engine")->open(required(name, "the stream's name"), converted));
  });
}

fanwire_status fanwire_engine_pin(fanwire_engine* engine) {
  return guarded([&] { required(engine, "the engine")->pin(); });
}

fanwire_status fanwire_engine_run(fanwire_engine* engine) {
  return guarded([&] { required(engine, "the engine")->run(); });
}

void fanwire_engine_stop(fanwire_engine* engine) {
  if (engine != nullptr) engine->stop();
}

fanwire_status fanwire_stream_publish(fanwire_stream* stream, fanwire_bytes key,
                                      fanwire_bytes payload) {
  return guarded([&] { return to_c(publish(stream_of(stream), {key, payload})); });
}

fanwire_status fanwire_stream_publish_burst(fanwire_stream* stream,
                                            const fanwire_outgoing* messages, size_t count,
                                            int64_t time, size_t* taken) {
  return publish_burst(messages, count, taken, [&] { return batch_at(stream_of(stream), time); });
}

[[gnu::flatten]] fanwire_status fanwire_stream_publish_by_id(fanwire_stream* stream,
                                                             const fanwire_outgoing_by_id* messages,
                                                             size_t count, int64_t time,
                                                             size_t* taken) {
  return publish_burst(messages, count, taken, [&] { return batch_at(stream_of(stream), time); });
}

fanwire_status fanwire_stream_key(fanwire_stream* stream, fanwire_bytes key, fanwire_key_id* id) {
  return guarded([&] {
    fanwire_key_id& place = *required(id, "the place for the key's id");
    Stream& target = stream_of(stream);
    KeyId found{};
    const Status status = target.batch(target.last_time()).key(view_of(key), found);
    place = static_cast<fanwire_key_id>(found);
    return to_c(status);
  });
}

size_t fanwire_stream_poll(fanwire_stream* stream) {
  return stream != nullptr ? stream_of(stream).poll() : 0;
}

fanwire_status fanwire_stream_flush(fanwire_stream* stream) {
  return guarded([&] { return to_c(stream_of(stream).flush()); });
}

uint64_t fanwire_stream_last_sequence(const fanwire_stream* stream) {
  return stream != nullptr ? reinterpret_cast<const Stream*>(stream)->last_sequence() : 0;
}

fanwire_status fanwire_publisher_create(const char* stream,
                                        const fanwire_publisher_options* options,
                                        fanwire_publisher** publisher) {
  return guarded([&] {
    fanwire_publisher*& made = cleared(publisher, "the place for the publisher");
    const fanwire_publisher_options given = or_defaults(options);
    PublisherOptions converted{.dir = dir_of(given.dir)};
    if (given.patience_ms != 0) converted.patience = std::chrono::milliseconds(given.patience_ms);
    made = new fanwire_publisher(required(stream, "the stream's name"), converted);
  });
}

fanwire_status fanwire_publisher_close(fanwire_publisher* publisher) {
  const std::unique_ptr<fanwire_publisher> owned(publisher);
  return owned ? to_c(owned->flush()) : FANWIRE_OK;
}

fanwire_status fanwire_publish(fanwire_publisher* publisher, fanwire_bytes key,
                               fanwire_bytes payload) {
  const fanwire_outgoing message{key, payload};
  return fanwire_publish_burst(publisher, &message, 1, nullptr);
}

fanwire_status fanwire_publish_burst(fanwire_publisher* publisher, const fanwire_outgoing* messages,
                                     size_t count, size_t* taken) {
  return publish_burst(messages, count, taken,
                       [&] { return required(publisher, "the publisher")->batch(); });
}

fanwire_status fanwire_publisher_flush(fanwire_publisher* publisher) {
  return guarded([&] { return to_c(required(publisher, "the publisher")->flush()); });
}

uint64_t fanwire_publisher_journalled(const fanwire_publisher* publisher) {
  return publisher != nullptr ? publisher->journalled() : 0;
}
