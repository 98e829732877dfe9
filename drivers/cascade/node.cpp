#include "cascade/node.hpp"

#include <fmt/core.h>

#include <utility>

#include "base/threads.hpp"
#include "cascade/agent.hpp"
#include "cascade/lease.hpp"
#include "cascade/office.hpp"
#include "cascade/pool_folder.hpp"

namespace fanwire::cascade {
namespace {

using Clock = std::chrono::steady_clock;

NodeOptions checked(NodeOptions options) {
  if (options.address.port == 0) throw Error("a node of a cascade needs a port to listen on");
  if (options.capacity.fanout != 0) check_fanout(options.capacity.fanout);
  if (options.spare > spare_max)
    throw Error(fmt::format("there can be {} spares at most", spare_max));
  if (options.lease.count() < 1) throw Error("a lease lasts a second or more");
  for (const std::string& stream : options.origins) check_stream_name(stream);
  if (!options.log) options.log = log_to_standard_error;
  return options;
}

}  // namespace

class Node::Impl {
 public:
  Impl(NodeOptions options, DataPlane& plane)
      : options_(checked(std::move(options))),
        folder_(is_relay() && !options_.dir.empty()
                    ? std::make_unique<PoolFolder>(options_.dir, plane, options_.log)
                    : nullptr),
        etcd_(options_.etcd),
        lease_(etcd_, options_.lease, bell_, options_.log),
        pacing_{.lease = lease_.ttl(), .shrink = options_.shrink_wait},
        agent_(folder_ ? *folder_ : plane, options_.capacity, options_.origins, pacing_,
               options_.log) {
    const Etcd::Snapshot origins = etcd_.read({is_relay() ? keys::planner : keys::origins});
    if (options_.address.address == 0)
      options_.address.address = port::parse_address(etcd_.local_address());
    warn_of_loopback();
    for (const std::string& stream : options_.origins) {
      announce(stream, find_in(origins.entries, keys::origins + stream));
    }
    store_report(lease_.held(), Clock::now());
  }

  void start() {
    std::vector<Etcd::Keys> watched{keys::planner, keys::orders + name()};
    if (!is_relay()) watched.push_back(keys::origins);
    mirror_.emplace(etcd_, std::move(watched), pacing_.lease * 5, bell_);
    thread_ = base::start_stoppable("fw-node", [this](const std::stop_token& stop) { run(stop); });
  }

  void leave() {
    leaving_ = true;
    bell_.ring();
    left_.wait({}, pacing_.lease * 2);
  }

  [[nodiscard]] Address address() const noexcept { return options_.address; }

  [[nodiscard]] std::map<std::string, std::uint64_t> counters() const {
    return {{"cascade_etcd_up", lease_.held() != LeaseId::none},
            {"cascade_is_planner", is_planner_},
            {"cascade_streams", streams_},
            {"cascade_malformed", malformed_}};
  }

 private:
  [[nodiscard]] bool is_relay() const { return options_.origins.empty(); }
  [[nodiscard]] std::string name() const { return to_string(options_.address); }
  [[nodiscard]] std::string announcement() const {
    return encode(Announcement{options_.address, options_.spare});
  }

  void warn_of_loopback() const {
    const std::string& local = etcd_.local_address();
    if (name().starts_with("127.") && !local.starts_with("127.") && local != "::1") {
      options_.log(
          fmt::format("{} is on loopback and etcd is not, so no other host can reach it; give "
                      "--listen this host's address",
                      name()));
    }
  }

  /// The other origin that holds a stream, if one does. Our own address is no other: this process
  /// has bound it, so the one that announced it is gone.
  [[nodiscard]] std::optional<std::string> rival_in(const Etcd::Entry* entry) const {
    if (entry == nullptr || entry->lease == LeaseId::none) return std::nullopt;
    try {
      const Address address = decode<Announcement>(entry->value).address;
      return address == options_.address ? std::nullopt : std::optional(to_string(address));
    } catch (const Error&) {
      return entry->lease == lease_.held() ? std::nullopt
                                           : std::optional<std::string>("an unknown address");
    }
  }

  /// Takes a key, unless it has changed since it was `seen`.
  bool claim(const std::string& key, const Etcd::Entry* seen, std::string value, LeaseId lease) {
    const Etcd::Write write{key, std::move(value), lease};
    return lease != LeaseId::none &&
           etcd_.write({&write, 1}, {{key, seen != nullptr ? seen->revision : 0}}).has_value();
  }

  /// A rival may have just crashed, so it is given the time that its lease would take to end.
  void announce(const std::string& stream, const Etcd::Entry* seen) {
    const std::string key = keys::origins + stream;
    const Time deadline = Clock::now() + pacing_.grow();
    for (Etcd::Snapshot snapshot;; seen = find_in(snapshot.entries, key)) {
      const std::optional<std::string> rival = rival_in(seen);
      if (!rival && claim(key, seen, announcement(), lease_.held())) return;
      if (Clock::now() >= deadline) {
        throw Error(
            rival ? fmt::format("the stream '{}' already has an origin, at {}", stream, *rival)
                  : fmt::format("etcd is too slow to announce the stream '{}'", stream));
      }
      std::this_thread::sleep_for(tick);
      snapshot = etcd_.read({key});
    }
  }

  void run(const std::stop_token& stop) {
    const std::stop_callback on_stop(stop, [this] { etcd_.interrupt(); });
    std::string last_failure;
    do {
      try {
        step();
        last_failure.clear();
      } catch (const Unreachable&) {  // NOLINT(bugprone-empty-catch): the lease's thread logs it.
      } catch (const std::exception& error) {
        if (std::exchange(last_failure, error.what()) != error.what()) options_.log(error.what());
      }
    } while (bell_.wait(stop, agent_.is_starting(Clock::now()) ? tick / 10 : tick));
    office_.reset();
    if (leaving_) agent_.release_all();
  }

  void step() {
    const std::optional<Mirror::Changes> changes = mirror_->take();
    if (changes) {
      for (const auto& [key, entry] : *changes) note(key, entry);
    }
    const LeaseId lease = lease_.held();
    const Etcd::Entry* planner = find_in(known_, keys::planner);
    const bool has_planner = planner != nullptr && planner->lease != LeaseId::none;
    hold_office(has_planner && planner->lease == lease ? planner->revision : 0);

    if (leaving_) agent_.leave();
    const bool connected = changes && lease != LeaseId::none;
    agent_.act(Clock::now(), connected && has_planner);
    streams_ = agent_.streams();
    if (leaving_ && (agent_.streams() == 0 || !connected)) left_.ring();
    if (lease == LeaseId::none) return;

    store_report(lease, Clock::now());
    if (!connected) return;
    // Origins do not stand: planning is work, and only a pool needs it.
    if (is_relay() && !has_planner && !leaving_) claim(keys::planner, planner, name(), lease);
    for (const std::string& stream : options_.origins) keep_announced(stream, lease);
  }

  void note(const std::string& key, const std::optional<Etcd::Entry>& entry) {
    if (!key.starts_with(keys::orders)) {
      if (entry) {
        known_[key] = *entry;
      } else {
        known_.erase(key);
      }
      return;
    }
    // Orders that vanish, as when etcd has lost its data, stay in force like malformed ones.
    if (!entry) return;
    try {
      agent_.receive(decode<Orders>(entry->value));
    } catch (const Error& error) {
      ++malformed_;
      options_.log(
          fmt::format("ignoring a malformed plan in etcd ({}), so the last good one stays: {}", key,
                      error.what()));
    }
  }

  /// 0 for no term.
  void hold_office(Revision term) {
    if (term == (office_ ? office_->term() : 0)) return;
    office_.reset();
    if (term != 0) office_.emplace(etcd_, term, pacing_, options_.log);
    is_planner_ = term != 0;
    options_.log(term != 0 ? "elected as the planner" : "no longer the planner");
  }

  /// Even an unchanged report is stored now and then, in case someone deleted it.
  void store_report(LeaseId lease, Time now) {
    const Span age = now - stored_at_;
    if (lease == stored_under_ && age < pacing_.lease * 5 && !agent_.has_news(stored_, age)) return;
    if (lease == LeaseId::none) return;
    Report report = agent_.report();
    const Etcd::Write write{keys::nodes + name(), encode(report), lease};
    stored_under_ = LeaseId::none;  // If this times out, either report may be there.
    etcd_.write({&write, 1});
    stored_ = std::move(report);
    stored_at_ = now;
    stored_under_ = lease;
  }

  void keep_announced(const std::string& stream, LeaseId lease) {
    const std::string key = keys::origins + stream;
    const Etcd::Entry* seen = find_in(known_, key);
    if (const std::optional<std::string> rival = rival_in(seen)) {
      if (std::exchange(rivals_[stream], *rival) != *rival) {
        options_.log(fmt::format(
            "{}: {} became its origin while this one had no lease, so this one is not announced",
            stream, *rival));
      }
    } else if (seen == nullptr || seen->lease != lease || seen->value != announcement()) {
      rivals_.erase(stream);
      claim(key, seen, announcement(), lease);
    }
  }

  NodeOptions options_;
  std::unique_ptr<PoolFolder> folder_;
  Etcd etcd_;
  Bell bell_;
  Lease lease_;
  Pacing pacing_;
  Agent agent_;
  std::optional<Mirror> mirror_;
  std::optional<Office> office_;
  std::map<std::string, Etcd::Entry> known_;
  std::map<std::string, std::string> rivals_;
  Report stored_;
  Time stored_at_ = {};
  LeaseId stored_under_ = LeaseId::none;

  std::atomic<bool> leaving_{false};
  Bell left_;
  std::atomic<bool> is_planner_{false};
  std::atomic<std::uint64_t> streams_{0};
  std::atomic<std::uint64_t> malformed_{0};
  std::jthread thread_;
};

Node::Node(NodeOptions options, DataPlane& plane)
    : impl_(std::make_unique<Impl>(std::move(options), plane)) {}
Node::~Node() = default;
void Node::start() { impl_->start(); }
void Node::leave() { impl_->leave(); }
Address Node::address() const noexcept { return impl_->address(); }
std::map<std::string, std::uint64_t> Node::counters() const { return impl_->counters(); }

}  // namespace fanwire::cascade
