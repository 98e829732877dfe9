// NATS JetStream with file storage, read through push consumers that live in memory.
#include <fmt/chrono.h>
#include <nats/nats.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "cases.hpp"
#include "harness/history.hpp"

namespace fanwire::bench {
namespace {

constexpr const char* server_path = "/usr/sbin/nats-server";
constexpr const char* stream_name = "bench";
constexpr const char* all_subjects = "k.*";
constexpr std::int64_t patience_ms = 60'000;

void require(natsStatus status, std::string_view action) {
  if (status == NATS_OK) return;
  const char* const detail = nats_GetLastError(nullptr);
  throw Error(fmt::format("NATS cannot {}: {}", action,
                          detail != nullptr ? detail : natsStatus_GetText(status)));
}

template <class Object>
using Owned = std::unique_ptr<Object, void (*)(Object*)>;

/// Owns what `make` stores through its first argument.
template <class Object, class... Parameters, class... Arguments>
Owned<Object> made(void (*destroy)(Object*), std::string_view action,
                   natsStatus (*make)(Object**, Parameters...), Arguments... arguments) {
  Object* object = nullptr;
  require(make(&object, arguments...), action);
  return {object, destroy};
}

std::string subject_of(std::uint32_t key) { return "k." + key_name(key); }

/// A server on a loopback port that the kernel chooses. It ends with its round.
class JetStream {
 public:
  JetStream(Round& round, const std::filesystem::path& store) : ports_dir_(round.dir()) {
    round.start_bystander("nats-server", [&] {
      const std::filesystem::path log = ports_dir_ / "log";
      checked(setenv("GOGC", "800", 1), "make the server collect garbage less often");
      execl(server_path, server_path, "--addr", "127.0.0.1", "--port", "-1", "--ports_file_dir",
            ports_dir_.c_str(), "--jetstream", "--store_dir", store.c_str(), "--log", log.c_str(),
            nullptr);
      throw_errno(std::string("run ") + server_path);
    });
  }

  class Client;
  class Reader;

 private:
  /// Waits for the server to listen.
  [[nodiscard]] std::string url() const {
    while (true) {
      for (const auto& entry : std::filesystem::directory_iterator(ports_dir_)) {
        if (entry.path().extension() != ".ports") continue;
        const auto ports = nlohmann::json::parse(std::ifstream(entry.path()), nullptr, false);
        if (!ports.is_discarded()) return ports.at("nats").at(0);
      }
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }
  }

  std::filesystem::path ports_dir_;
};

class JetStream::Client {
 public:
  Client(const JetStream& server, bool send_at_once)
      : connection_(connect(server.url(), send_at_once)), context_(open_context()) {}

  [[nodiscard]] natsConnection* connection() const noexcept { return connection_.get(); }
  [[nodiscard]] jsCtx* context() const noexcept { return context_.get(); }

 private:
  static Owned<natsConnection> connect(const std::string& url, bool send_at_once) {
    const auto options = made(natsOptions_Destroy, "make options", natsOptions_Create);
    require(natsOptions_SetURL(options.get(), url.c_str()), "take the server's address");
    require(natsOptions_SetTimeout(options.get(), patience_ms), "set a timeout");
    require(natsOptions_SetAllowReconnect(options.get(), false), "forbid reconnecting");
    require(natsOptions_SetSendAsap(options.get(), send_at_once), "set its buffering");
    require(natsOptions_SetIOBufSize(options.get(), 1 << 20), "size its buffer");
    return made(natsConnection_Destroy, "connect", natsConnection_Connect, options.get());
  }
  [[nodiscard]] Owned<jsCtx> open_context() const {
    jsOptions options;
    jsOptions_Init(&options);
    options.Wait = patience_ms;
    return made(jsCtx_Destroy, "use JetStream", natsConnection_JetStream, connection(), &options);
  }

  Owned<natsConnection> connection_;
  Owned<jsCtx> context_;
};

/// The stream's files: 8 MiB by default, or 32 kB, which are much faster to search and slower to
/// read through.
enum class Blocks : std::uint8_t { large, small };

void add_stream(const JetStream::Client& client, Blocks blocks) {
  const char* subjects = all_subjects;
  jsStreamConfig config;
  jsStreamConfig_Init(&config);
  config.Name = stream_name;
  config.Subjects = &subjects;
  config.SubjectsLen = 1;
  config.Storage = js_FileStorage;
  // The server picks the size of its blocks from the limit that the stream is created with.
  config.MaxBytes = blocks == Blocks::small ? 100'000 : -1;
  require(js_AddStream(nullptr, client.context(), &config, nullptr, nullptr), "add a stream");
  config.MaxBytes = -1;
  require(js_UpdateStream(nullptr, client.context(), &config, nullptr, nullptr), "lift a limit");
}

void publish_history(const History& history, const JetStream::Client& client) {
  constexpr std::uint32_t messages_per_ack = 8192;
  std::array<std::byte, small_payload_bytes> payload{};
  constexpr int size = payload.size();
  for (std::uint32_t index = 0; index < history.messages; ++index) {
    history.stamp(index).write<size>(payload.data());
    const std::string subject = subject_of(history.key_of(index));
    if ((history.messages - 1 - index) % messages_per_ack != 0) {
      require(natsConnection_Publish(client.connection(), subject.c_str(), payload.data(), size),
              "publish");
      continue;
    }
    const auto ack = made(jsPubAck_Destroy, "publish", js_Publish, client.context(),
                          subject.c_str(), payload.data(), size, nullptr, nullptr);
    require_count(ack->Sequence, index + 1);
  }
}

template <Blocks Size>
void fill_stream(const History& history, const std::filesystem::path& dir) {
  Round round(sustained_round_limit);
  const JetStream server(round, dir);
  round.start("publisher", [&]() -> Figures {
    const JetStream::Client client(server, false);
    add_stream(client, Size);
    publish_history(history, client);
    return {};
  });
  static_cast<void>(round.finish());
}

/// It makes each consumer with one request of its own: the library's subscribe calls take more
/// round trips, and libnats 3.4 drops the leading zeros of a start time's fraction.
class JetStream::Reader : Client {
 public:
  static constexpr bool pinned = false;

  explicit Reader(const JetStream& server) : Client(server, true) {}

  void read(const Query& query, Answer& answer) {
    const std::string name = fmt::format("reader{}", ++consumers_);
    const std::string inbox = "inbox." + name;
    const auto subscription = made(natsSubscription_Destroy, "subscribe",
                                   natsConnection_SubscribeSync, connection(), inbox.c_str());
    require(natsSubscription_SetPendingLimits(subscription.get(), -1, -1), "lift its limits");
    require(natsConnection_Flush(connection()), "flush");

    nlohmann::json config = config_of(query);
    config.update({{"name", name}, {"deliver_subject", inbox}});
    const std::string request =
        nlohmann::json{{"stream_name", stream_name}, {"config", config}}.dump();
    const std::string create = fmt::format("$JS.API.CONSUMER.CREATE.{}.{}", stream_name, name);
    const auto take = [&] {
      const auto message = made(natsMsg_Destroy, "receive", natsSubscription_NextMsg,
                                subscription.get(), patience_ms);
      const Bytes payload = payload_of(*message);
      if (payload.size() != small_payload_bytes) throw Error("NATS sent a message of another size");
      answer(payload);
    };

    answer.begin();
    const auto reply = made(natsMsg_Destroy, "add a consumer", natsConnection_RequestString,
                            connection(), create.c_str(), request.c_str(), patience_ms);
    const std::string_view verdict = as_text(payload_of(*reply));
    if (verdict.find("\"error\"") != std::string_view::npos) {
      throw Error("NATS refused a consumer: " + std::string(verdict));
    }
    while (!answer.complete()) take();

    require(js_DeleteConsumer(context(), stream_name, name.c_str(), nullptr, nullptr),
            "delete a consumer");
    std::uint64_t strays = 0;
    require(natsSubscription_QueuedMsgs(subscription.get(), &strays), "count what is left");
    for (; strays > 0; --strays) take();
  }

 private:
  static Bytes payload_of(const natsMsg& message) {
    return as_bytes(
        {natsMsg_GetData(&message), static_cast<std::size_t>(natsMsg_GetDataLength(&message))});
  }

  [[nodiscard]] nlohmann::json config_of(const Query& query) const {
    nlohmann::json config{{"ack_policy", "none"}, {"mem_storage", true}, {"deliver_policy", "all"}};
    if (query.kind == Query::Kind::key) {
      config["filter_subject"] = subject_of(query.value);
    } else if (query.kind == Query::Kind::seek) {
      config["deliver_policy"] = "by_start_time";
      config["opt_start_time"] = time_of(query.value);
      // Or all that follows would flood it. This beats pulling one message by a round trip.
      config.update({{"ack_policy", "explicit"}, {"max_ack_pending", 1}});
    } else if (query.kind == Query::Kind::snapshot) {
      config["deliver_policy"] = "last_per_subject";
      config["filter_subject"] = all_subjects;
    }
    return config;
  }

  /// The server chose it. Asking also loads the message's block into the server's cache.
  [[nodiscard]] std::string time_of(std::uint32_t index) const {
    const auto message = made(natsMsg_Destroy, "get a message", js_GetMsg, context(), stream_name,
                              index + 1, nullptr, nullptr);
    const auto [seconds, ns] = std::div(natsMsg_GetTime(message.get()), 1'000'000'000L);
    return fmt::format("{:%FT%T}.{:09}Z", fmt::gmtime(seconds), ns);
  }

  std::uint32_t consumers_ = 0;
};

}  // namespace

void add_jetstream_cases(Catalog& catalog) {
  using enum Query::Kind;
  const auto large = std::make_shared<Store>(standard_history(), fill_stream<Blocks::large>);
  const auto small = std::make_shared<Store>(standard_history(), fill_stream<Blocks::small>);
  add_queries<JetStream>(catalog, "jetstream", large, {everything, snapshot});
  add_queries<JetStream>(catalog, "jetstream", small, {key, seek});
  add_queries<JetStream>(catalog, "jetstream-default", large, {key, seek});
}

}  // namespace fanwire::bench
