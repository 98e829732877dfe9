// A client of etcd 3.4 or later, through its JSON gateway.
#pragma once

#include <map>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <span>

#include "cascade/http.hpp"

namespace fanwire::cascade {

using Revision = std::int64_t;
enum class LeaseId : std::int64_t { none = 0 };

/// For one thread. Keys are relative to EtcdOptions::prefix. Every call tries each endpoint in
/// turn, and throws Error with what each said. One that timed out may have taken effect all the
/// same.
class Etcd {
 public:
  /// A key, or with a slash at its end or empty, all that start so.
  using Keys = std::string;

  struct Entry {
    std::string key = {};
    std::string value = {};
    Revision revision = 0;  ///< Of its last change.
    LeaseId lease = LeaseId::none;

    bool operator==(const Entry&) const = default;
  };
  struct Snapshot {
    Revision revision = 0;
    std::map<std::string, Entry> entries = {};
  };
  struct Write {
    std::string key = {};
    std::optional<std::string> value = {};  ///< Empty deletes.
    LeaseId lease = LeaseId::none;
  };
  /// Holds if the key last changed at that revision, or for 0, if it does not exist.
  struct Guard {
    std::string key = {};
    Revision revision = 0;
  };
  /// etcd's default limit for a transaction.
  static constexpr std::size_t writes_max = 128;

  /// It connects at the first call. Throws Error for bad options.
  explicit Etcd(const EtcdOptions& options);
  /// For another thread: it shares the login, and the knowledge of which endpoint works.
  Etcd(const Etcd& other);
  Etcd& operator=(const Etcd&) = delete;

  [[nodiscard]] Snapshot read(const std::vector<Keys>& ranges);
  /// All or nothing. Returns their revision, or nothing if the guard did not hold.
  std::optional<Revision> write(std::span<const Write> writes,
                                const std::optional<Guard>& guard = {});

  /// etcd may raise `ttl` to the least that it supports.
  [[nodiscard]] LeaseId grant(std::chrono::seconds& ttl);
  /// False if the lease has ended.
  [[nodiscard]] bool keep_alive(LeaseId lease, std::chrono::milliseconds timeout);
  void revoke(LeaseId lease);

  /// Hands over each change after `revision` for a time, or until another thread finds that the
  /// endpoint has failed. A deleted key's entry has no value.
  void watch(const std::vector<Keys>& ranges, Revision revision, std::chrono::nanoseconds time,
             const std::function<void(Entry, bool deleted)>& on_change);

  /// Makes this and every later call throw. Safe from any thread.
  void interrupt() noexcept { http_.interrupt(); }
  [[nodiscard]] const std::string& local_address() const noexcept { return http_.local_address(); }

 private:
  struct Shared;
  using Json = nlohmann::json;

  Json call(std::string_view path, const Json& body,
            std::optional<std::chrono::milliseconds> timeout = {});
  Json call_at(const std::string& endpoint, std::string_view path, const Json& body,
               std::chrono::milliseconds timeout);
  Json exchange(const std::string& endpoint, std::string_view path, const Json& body,
                std::chrono::milliseconds timeout, const std::string& token);
  [[nodiscard]] Json range_of(const Keys& keys) const;
  [[nodiscard]] std::string encode_key(const std::string& key) const;
  [[nodiscard]] Entry decode_entry(const Json& kv) const;

  std::shared_ptr<Shared> shared_;
  Http http_;
};

}  // namespace fanwire::cascade
