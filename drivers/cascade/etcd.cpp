// The gateway gives 64-bit numbers as strings, and leaves out whatever is 0, false or empty.
#include "cascade/etcd.hpp"

#include <absl/strings/escaping.h>
#include <absl/strings/numbers.h>
#include <fmt/core.h>

#include <mutex>
#include <nlohmann/json.hpp>
#include <random>
#include <utility>

namespace fanwire::cascade {
namespace {

using Clock = std::chrono::steady_clock;
using Json = nlohmann::json;

constexpr std::size_t reply_bytes_max = std::size_t{256} << 20;

class LoginExpired : public Error {
 public:
  using Error::Error;
};

/// Null if it is absent, or if `object` is no object.
const Json& field(const Json& object, const char* name) {
  static const Json absent;
  const auto found = object.find(name);
  return found == object.end() ? absent : *found;
}

std::string text_in(const Json& object, const char* name) {
  const Json& value = field(object, name);
  return value.is_string() ? value.get<std::string>() : "";
}

std::int64_t number_in(const Json& object, const char* name) {
  std::int64_t number = 0;
  return absl::SimpleAtoi(text_in(object, name), &number) ? number : 0;
}

std::string bytes_in(const Json& object, const char* name) {
  std::string bytes;
  if (!absl::Base64Unescape(text_in(object, name), &bytes))
    throw Unreachable("its reply is not etcd's");
  return bytes;
}

std::string to_text(LeaseId lease) { return std::to_string(static_cast<std::int64_t>(lease)); }

std::vector<std::string> headers_with(const std::string& token) {
  // Without this, a member that has lost its quorum answers late, and its watches fall silent.
  std::vector<std::string> headers{"Content-Type: application/json",
                                   "Grpc-Metadata-hasleader: true"};
  if (!token.empty()) headers.push_back("Authorization: " + token);
  return headers;
}

void append_bounded(std::string& text, std::string_view more) {
  if (text.size() + more.size() > reply_bytes_max) throw Unreachable("its reply is over 256 MiB");
  text += more;
}

/// Throws if the reply is an error, which a stream wraps in an object.
void check_reply(const Json& reply) {
  // gRPC's codes.
  constexpr int deadline_exceeded = 4;
  constexpr int unavailable = 14;
  constexpr int unauthenticated = 16;
  const Json& error = field(reply, "error");
  if (error.is_null() && !reply.contains("code")) return;
  const Json& code = error.is_object() ? field(error, "grpc_code") : field(reply, "code");
  const std::string message = text_in(error.is_object() ? error : reply, "message");
  if (code == unauthenticated || message.ends_with("revision of auth store is old")) {
    throw LoginExpired("etcd refused the login: " + message);
  }
  if (code == unavailable || code == deadline_exceeded || message.empty()) {
    throw Unreachable(message.empty() ? "its reply is not etcd's" : message);
  }
  if (message.ends_with("user name is empty"))
    throw Error("etcd needs a login: give --etcd-credentials");
  throw Error("etcd refused: " + message);
}

}  // namespace

struct Etcd::Shared {
  explicit Shared(const EtcdOptions& given)
      : options(checked(given)), current(std::random_device()() % options.endpoints.size()) {}

  std::string token() {
    const std::lock_guard lock(mutex_);
    return token_;
  }
  void set_token(const std::string& token) {
    const std::lock_guard lock(mutex_);
    token_ = token;
  }
  void move_on_from(std::size_t failed) {
    current.compare_exchange_strong(failed, (failed + 1) % options.endpoints.size());
  }

  const EtcdOptions options;
  std::atomic<std::size_t> current;

 private:
  std::mutex mutex_;
  std::string token_;
};

Etcd::Etcd(const EtcdOptions& options)
    : shared_(std::make_shared<Shared>(options)), http_(shared_->options) {}

Etcd::Etcd(const Etcd& other) : shared_(other.shared_), http_(shared_->options) {}

Etcd::Snapshot Etcd::read(const std::vector<Keys>& ranges) {
  Json operations = Json::array();
  for (const Keys& keys : ranges) operations.push_back({{"request_range", range_of(keys)}});
  const Json reply = call("kv/txn", {{"success", std::move(operations)}});
  Snapshot snapshot{.revision = number_in(field(reply, "header"), "revision")};
  for (const Json& response : field(reply, "responses")) {
    for (const Json& kv : field(field(response, "response_range"), "kvs")) {
      Entry entry = decode_entry(kv);
      Entry& place = snapshot.entries[entry.key];
      place = std::move(entry);
    }
  }
  return snapshot;
}

std::optional<Revision> Etcd::write(std::span<const Write> writes,
                                    const std::optional<Guard>& guard) {
  Json request{{"success", Json::array()}};
  for (const Write& write : writes) {
    Json operation{{"key", encode_key(write.key)}};
    if (write.value) {
      operation["value"] = absl::Base64Escape(*write.value);
      operation["lease"] = to_text(write.lease);
    }
    request["success"].push_back(
        {{write.value ? "request_put" : "request_delete_range", std::move(operation)}});
  }
  if (guard) {
    request["compare"].push_back({{"key", encode_key(guard->key)},
                                  {"target", "MOD"},
                                  {"result", "EQUAL"},
                                  {"mod_revision", std::to_string(guard->revision)}});
  }
  const Json reply = call("kv/txn", request);
  if (field(reply, "succeeded") != true) return std::nullopt;
  return number_in(field(reply, "header"), "revision");
}

LeaseId Etcd::grant(std::chrono::seconds& ttl) {
  const Json reply = call("lease/grant", {{"TTL", ttl.count()}});
  ttl = std::max(ttl, std::chrono::seconds(number_in(reply, "TTL")));
  return LeaseId{number_in(reply, "ID")};
}

bool Etcd::keep_alive(LeaseId lease, std::chrono::milliseconds timeout) {
  return number_in(field(call("lease/keepalive", {{"ID", to_text(lease)}}, timeout), "result"),
                   "TTL") > 0;
}

void Etcd::revoke(LeaseId lease) { call("lease/revoke", {{"ID", to_text(lease)}}); }

void Etcd::watch(const std::vector<Keys>& ranges, Revision revision, std::chrono::nanoseconds time,
                 const std::function<void(Entry, bool)>& on_change) {
  std::string body;
  for (const Keys& keys : ranges) {
    Json create = range_of(keys);
    create["start_revision"] = std::to_string(revision + 1);
    body += Json{{"create_request", std::move(create)}}.dump() + '\n';
  }
  bool created = false;
  const auto take_line = [&](std::string_view line) {
    const Json reply = Json::parse(line, nullptr, /*allow_exceptions=*/false);
    check_reply(reply);
    const Json& result = field(reply, "result");
    // As for a revision that was compacted away. The connection would stay open.
    if (field(result, "canceled") == true)
      throw Error("etcd cancelled a watch: " + text_in(result, "cancel_reason"));
    created = true;
    for (const Json& event : field(result, "events")) {
      on_change(decode_entry(field(event, "kv")), field(event, "type") == "DELETE");
    }
  };

  const std::size_t index = shared_->current;
  const Clock::time_point start = Clock::now();
  std::string pending;
  const Http::Request request{.url = shared_->options.endpoints[index] + "/v3/watch",
                              .body = std::move(body),
                              .headers = headers_with(shared_->token()),
                              .on_data =
                                  [&](std::string_view data) {
                                    for (std::size_t end = 0; (end = data.find('\n')) != data.npos;
                                         data.remove_prefix(end + 1)) {
                                      append_bounded(pending, data.substr(0, end));
                                      take_line(std::exchange(pending, {}));
                                    }
                                    append_bounded(pending, data);
                                  },
                              .patience = [&]() -> std::chrono::nanoseconds {
                                if (shared_->current != index) return {};
                                return start + (created ? time : shared_->options.timeout) -
                                       Clock::now();
                              }};
  try {
    if (http_.post(request) != 0 || !created) throw Unreachable("the watch ended");
  } catch (const Unreachable&) {
    if (!http_.interrupted()) shared_->move_on_from(index);
    throw;
  }
}

Json Etcd::call(std::string_view path, const Json& body,
                std::optional<std::chrono::milliseconds> timeout) {
  const std::vector<std::string>& endpoints = shared_->options.endpoints;
  const std::size_t first = shared_->current;
  std::map<std::size_t, std::string> failures;
  for (std::size_t step = 0; step < endpoints.size(); ++step) {
    const std::size_t index = (first + step) % endpoints.size();
    try {
      return call_at(endpoints[index], path, body, timeout.value_or(shared_->options.timeout));
    } catch (const Unreachable& error) {
      if (http_.interrupted()) throw;
      failures[index] = error.what();
      shared_->move_on_from(index);
    }
  }
  std::string text;
  for (const auto& [index, cause] : failures) {
    text += fmt::format("{}{}: {}", text.empty() ? "" : "; nor at ", endpoints[index], cause);
  }
  throw Unreachable("cannot reach etcd at " + text);
}

Json Etcd::call_at(const std::string& endpoint, std::string_view path, const Json& body,
                   std::chrono::milliseconds timeout) {
  const EtcdOptions& options = shared_->options;
  if (const std::string token = shared_->token(); options.user.empty() || !token.empty()) {
    try {
      return exchange(endpoint, path, body, timeout, token);
    } catch (const LoginExpired&) {
      if (options.user.empty()) throw;
    }
  }
  // etcd checks a password with bcrypt, which is slow by design.
  const std::string token = text_in(
      exchange(endpoint, "auth/authenticate",
               {{"name", options.user}, {"password", options.password}}, options.timeout * 3, ""),
      "token");
  shared_->set_token(token);
  return exchange(endpoint, path, body, timeout, token);
}

Json Etcd::exchange(const std::string& endpoint, std::string_view path, const Json& body,
                    std::chrono::milliseconds timeout, const std::string& token) {
  std::string text;
  Clock::time_point deadline = Clock::now() + timeout;
  const long status = http_.post({.url = fmt::format("{}/v3/{}", endpoint, path),
                                  .body = body.dump(-1, ' ', false, Json::error_handler_t::replace),
                                  .headers = headers_with(token),
                                  .on_data =
                                      [&](std::string_view data) {
                                        append_bounded(text, data);
                                        // A long reply earns time: a second for each 10 MB.
                                        deadline += std::chrono::nanoseconds(100) * data.size();
                                      },
                                  .patience = [&] { return deadline - Clock::now(); }});
  if (status == 0) throw Unreachable(fmt::format("no answer within {} ms", timeout.count()));
  Json reply = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (reply.is_object()) check_reply(reply);
  if (!reply.contains("header") && !reply.contains("result")) {
    constexpr std::size_t quoted_max = 100;
    throw Unreachable(fmt::format("its reply is not etcd's: HTTP {}, {}", status,
                                  text.substr(0, std::min(text.find('\n'), quoted_max))));
  }
  return reply;
}

Json Etcd::range_of(const Keys& keys) const {
  Json range{{"key", encode_key(keys)}};
  if (keys.empty() || keys.ends_with('/')) {
    std::string end = shared_->options.prefix + keys;
    ++end.back();
    range["range_end"] = absl::Base64Escape(end);
  }
  return range;
}

std::string Etcd::encode_key(const std::string& key) const {
  return absl::Base64Escape(shared_->options.prefix + key);
}

Etcd::Entry Etcd::decode_entry(const Json& kv) const {
  return {.key = bytes_in(kv, "key").erase(0, shared_->options.prefix.size()),
          .value = bytes_in(kv, "value"),
          .revision = number_in(kv, "mod_revision"),
          .lease = LeaseId{number_in(kv, "lease")}};
}

}  // namespace fanwire::cascade
