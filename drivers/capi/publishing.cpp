// The C API's engines, streams and publishers.
#include <deque>

#include "capi/stream_handle.hpp"
#include "fanwire/engine.hpp"
#include "fanwire/publisher.hpp"

using namespace fanwire;
using namespace fanwire::capi;

// NOLINTBEGIN(readability-identifier-naming): the C header names them.
struct fanwire_engine : Handle, Engine {
  using Engine::Engine;
  std::deque<fanwire_stream> handles;
};
struct fanwire_publisher : Handle, Publisher {
  using Publisher::Publisher;
};
// NOLINTEND(readability-identifier-naming)

namespace {

Stream& stream_of(const fanwire_stream* stream) { return own(stream, "the stream").stream; }

template <class Target>
[[gnu::always_inline]] inline Status publish(Target& target, const fanwire_outgoing& message) {
  return target.publish(view_of(message.key), view_of(message.payload));
}

[[gnu::always_inline]] inline Status publish(Batch& batch, const fanwire_outgoing_by_id& message) {
  return batch.publish(KeyId{message.key_id},
                       view_of({static_cast<const char*>(message.payload), message.payload_size}));
}

struct StructArray {
  std::span<const fanwire_key_id> keys;
  const std::byte* payloads;
  std::size_t size;
  TimeNs time;
};

/// With the size known, a record is built and checksummed in registers, as by a C++ caller's own
/// code. A `Size` of 0 serves any other.
template <std::size_t Size>
[[gnu::flatten]] Status publish_structs(const fanwire_stream& stream, StructArray array,
                                        std::size_t& done) {
  Batch batch = stream.batch_at(array.time);
  const std::byte* payload = array.payloads;
  const auto fill = [&payload](std::span<std::byte> space) {
#pragma GCC unroll 8
    for (std::size_t at = 0; at != Size; at += 8) {
      std::uint64_t word = detail::load_word(payload + at);
      asm("" : "+r"(word));  // Copied as vectors, each word would be extracted for the checksum.
      std::memcpy(&space[at], &word, sizeof word);
    }
  };
  for (const fanwire_key_id& key : array.keys) {
    const Status status = Size != 0 ? batch.claim(KeyId{key}, Size, fill)
                                    : batch.publish(KeyId{key}, Bytes(payload, array.size));
    if (status != Status::ok) [[unlikely]] {
      done = static_cast<std::size_t>(&key - array.keys.data());
      return status;
    }
    payload += Size != 0 ? Size : array.size;
  }
  done = array.keys.size();
  return Status::ok;
}

constexpr std::array publish_by_words = {
    publish_structs<0>,  publish_structs<8>,  publish_structs<16>,
    publish_structs<24>, publish_structs<32>, publish_structs<40>,
    publish_structs<48>, publish_structs<56>, publish_structs<64>};

template <class Outgoing, class OpenBatch>
[[gnu::always_inline]] inline fanwire_status publish_burst(const Outgoing* messages,
                                                           std::size_t count, std::size_t* taken,
                                                           OpenBatch open_batch) noexcept {
  return counting(taken, [&](std::size_t& done) {
    auto batch = open_batch();
    for (const Outgoing& message : array_of(messages, count, "the array of messages")) {
      const Status status = publish(batch, message);
      if (status != Status::ok) [[unlikely]] {
        return refusal(status);
      }
      ++done;
    }
    return FANWIRE_OK;
  });
}

}  // namespace

fanwire_status fanwire_engine_create(const fanwire_engine_options* options,
                                     fanwire_engine** engine) {
  return guarded([&] {
    fanwire_engine*& made = cleared(engine, "the place for the engine");
    const fanwire_engine_options given = or_defaults(options);
    EngineOptions converted{.dir = dir_of(given.dir)};
    if (given.pinned) converted.cpu = given.cpu;
    if (given.worker_cpu_count != 0) {
      const unsigned* const cpus = required(given.worker_cpus, "worker_cpus");
      converted.worker_cpus.assign(cpus, cpus + given.worker_cpu_count);
    }
    if (given.log != nullptr) {
      converted.log = [given](std::string_view line) { given.log(given.log_context, to_c(line)); };
    }
    made = new fanwire_engine(std::move(converted));
  });
}

fanwire_status fanwire_engine_close(fanwire_engine* engine) {
  const auto owned = to_free(engine);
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
                            .accept_publishers = given.accept_publishers,
                            .workers = given.workers};
    if (given.segment_bytes != 0) converted.segment_bytes = given.segment_bytes;
    Stream& hosted = own(engine, "the engine").open(required(name, "the stream's name"), converted);
    opened = &engine->handles.emplace_back(hosted);
  });
}

fanwire_status fanwire_engine_pin(fanwire_engine* engine) {
  return guarded([&] { own(engine, "the engine").pin(); });
}

fanwire_status fanwire_engine_run(fanwire_engine* engine) {
  return guarded([&] { own(engine, "the engine").run(); });
}

void fanwire_engine_stop(fanwire_engine* engine) {
  if (is_own(engine)) engine->stop();
}

fanwire_status fanwire_stream_publish(fanwire_stream* stream, fanwire_bytes key,
                                      fanwire_bytes payload) {
  return guarded([&] { return to_c(publish(stream_of(stream), {key, payload})); });
}

fanwire_status fanwire_stream_publish_burst(fanwire_stream* stream,
                                            const fanwire_outgoing* messages, size_t count,
                                            int64_t time, size_t* taken) {
  return publish_burst(messages, count, taken,
                       [&] { return own(stream, "the stream").batch_at(time); });
}

[[gnu::flatten]] fanwire_status fanwire_stream_publish_by_id(fanwire_stream* stream,
                                                             const fanwire_outgoing_by_id* messages,
                                                             size_t count, int64_t time,
                                                             size_t* taken) {
  return publish_burst(messages, count, taken,
                       [&] { return own(stream, "the stream").batch_at(time); });
}

fanwire_status fanwire_stream_publish_array(fanwire_stream* stream, const fanwire_key_id* keys,
                                            const void* payloads, size_t size, size_t count,
                                            int64_t time, size_t* taken) {
  return counting(taken, [&](std::size_t& done) {
    if (size != 0 && count != 0) required(payloads, "the array of payloads");
    const StructArray array{array_of(keys, count, "the array of keys"),
                            static_cast<const std::byte*>(payloads), size, time};
    const std::size_t words = size % 8 == 0 && size / 8 < publish_by_words.size() ? size / 8 : 0;
    return to_c(publish_by_words[words](own(stream, "the stream"), array, done));
  });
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
  return is_own(stream) ? stream->stream.poll() : 0;
}

fanwire_status fanwire_stream_flush(fanwire_stream* stream) {
  return guarded([&] { return to_c(stream_of(stream).flush()); });
}

uint64_t fanwire_stream_last_sequence(const fanwire_stream* stream) {
  return is_own(stream) ? stream->stream.last_sequence() : 0;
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
  const auto owned = to_free(publisher);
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
                       [&] { return own(publisher, "the publisher").batch(); });
}

fanwire_status fanwire_publisher_flush(fanwire_publisher* publisher) {
  return guarded([&] { return to_c(own(publisher, "the publisher").flush()); });
}

uint64_t fanwire_publisher_journalled(const fanwire_publisher* publisher) {
  return is_own(publisher) ? publisher->journalled() : 0;
}
