#include "cascade/finder.hpp"

#include <thread>
#include <utility>

#include "base/threads.hpp"
#include "cascade/bell.hpp"
#include "cascade/etcd.hpp"
#include "cascade/routes.hpp"
#include "cascade/schema.hpp"

namespace fanwire::cascade {
namespace {

using Clock = std::chrono::steady_clock;

// A subscriber that cannot connect keeps asking, and so do all the others. The pause doubles. With
// no relays there are few others, and only etcd can tell where the origin has gone.
constexpr Span pause_min = std::chrono::milliseconds(500);
constexpr Span pause_max = std::chrono::minutes(5);
constexpr Span pause_max_without_relays = std::chrono::seconds(4);
/// After this long without a question, it had settled.
constexpr Span calm = std::chrono::seconds(10);

/// A malformed one is as good as none. The planner logs it, and writes it again.
template <class Record>
std::optional<Record> record_in(const Etcd::Snapshot& snapshot, const std::string& key) {
  const Etcd::Entry* entry = find_in(snapshot.entries, key);
  if (entry == nullptr) return std::nullopt;
  try {
    return decode<Record>(entry->value);
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace

class Finder::Impl {
 public:
  Impl(const EtcdOptions& options, std::string_view stream) : etcd_(options), stream_(stream) {
    check_stream_name(stream);
    Etcd connection(etcd_);
    entrances_ = read(connection);
    read_at_ = Clock::now();
  }

  std::vector<std::string> addresses() {
    const std::lock_guard lock(mutex_);
    read_again_if_due(Clock::now());
    std::vector<std::string> texts;
    for (const Address address : draw_route(entrances_, random_))
      texts.push_back(to_string(address));
    return texts;
  }

  std::string origin() {
    const std::lock_guard lock(mutex_);
    return to_string(entrances_.origin);
  }

 private:
  Entrances read(Etcd& etcd) const {
    const std::string origin_key = keys::origins + stream_;
    const std::string entrances_key = keys::entrances + stream_;
    const Etcd::Snapshot snapshot = etcd.read({origin_key, entrances_key});
    const auto origin = record_in<Announcement>(snapshot, origin_key);
    auto entrances = record_in<Entrances>(snapshot, entrances_key);
    if (!origin && !entrances) refuse_unannounced(stream_);
    if (!entrances) entrances.emplace();
    if (origin) entrances->origin = origin->address;
    return *entrances;
  }

  /// Each read has a connection of its own, so that etcd holds nothing for a settled subscriber.
  void read_again_if_due(Time now) {
    if (now - std::exchange(asked_at_, now) > calm) pause_ = pause_min;
    if (reading_ || now - read_at_ < pause_) return;
    // At random, so that those who lost the same relay drift apart.
    pause_ = std::min(pause_ * 2, entrances_.relays.empty() ? pause_max_without_relays : pause_max);
    pause_ -= pause_ * static_cast<int>(random_() % 256) / 1024;
    reader_ = base::start_stoppable("fw-finder", [this](const std::stop_token& stop) {
      std::optional<Entrances> fresh;
      try {
        Etcd connection(etcd_);
        const std::stop_callback on_stop(stop, [&connection] { connection.interrupt(); });
        fresh = read(connection);
      } catch (const Error&) {  // NOLINT(bugprone-empty-catch): what it knows will do.
      }
      const std::lock_guard lock(mutex_);
      if (fresh) entrances_ = std::move(*fresh);
      read_at_ = Clock::now();
      reading_ = false;
    });
    reading_ = true;  // Only now, as the thread may fail to start.
  }

  const Etcd etcd_;
  const std::string stream_;
  std::mutex mutex_;
  Entrances entrances_;
  std::mt19937_64 random_{std::random_device()()};
  Time read_at_;
  Time asked_at_;
  Span pause_ = pause_min;
  bool reading_ = false;
  std::jthread reader_;
};

Finder::Finder(const EtcdOptions& etcd, std::string_view stream)
    : impl_(std::make_shared<Impl>(etcd, stream)) {}
std::vector<std::string> Finder::addresses() const { return impl_->addresses(); }
std::string Finder::origin() const { return impl_->origin(); }

}  // namespace fanwire::cascade
