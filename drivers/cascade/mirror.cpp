#include "cascade/mirror.hpp"

#include <utility>

#include "base/threads.hpp"
#include "cascade/pacing.hpp"

namespace fanwire::cascade {

Mirror::Mirror(const Etcd& etcd, std::vector<Etcd::Keys> ranges, std::chrono::nanoseconds reread,
               Bell& bell)
    : etcd_(etcd),
      ranges_(std::move(ranges)),
      reread_(reread),
      bell_(bell),
      thread_(
          base::start_stoppable("fw-mirror", [this](const std::stop_token& stop) { run(stop); })) {}

std::optional<Mirror::Changes> Mirror::take() {
  const std::lock_guard lock(mutex_);
  if (!current_) return std::nullopt;
  return std::exchange(changes_, {});
}

void Mirror::run(const std::stop_token& stop) {
  const std::stop_callback on_stop(stop, [this] { etcd_.interrupt(); });
  const auto on_change = [this](Etcd::Entry entry, bool deleted) {
    const std::lock_guard lock(mutex_);
    std::optional<Etcd::Entry>& change = changes_[entry.key];
    if (deleted) {
      entries_.erase(entry.key);
      change.reset();
    } else {
      entries_[entry.key] = entry;
      change = std::move(entry);
    }
    bell_.ring();
  };
  while (!stop.stop_requested()) {
    try {
      Etcd::Snapshot snapshot = etcd_.read(ranges_);
      const Revision revision = snapshot.revision;
      adopt(std::move(snapshot));
      etcd_.watch(ranges_, revision, reread_, on_change);
    } catch (const Error&) {  // The lease's thread says why etcd is out of reach.
      {
        const std::lock_guard lock(mutex_);
        current_ = false;
      }
      rest(stop, tick);
    }
  }
}

void Mirror::adopt(Etcd::Snapshot snapshot) {
  const std::lock_guard lock(mutex_);
  for (const auto& [key, entry] : entries_) {
    if (!snapshot.entries.contains(key)) changes_[key].reset();
  }
  for (const auto& [key, entry] : snapshot.entries) {
    const Etcd::Entry* known = find_in(entries_, key);
    if (known == nullptr || *known != entry) changes_[key] = entry;
  }
  entries_ = std::move(snapshot.entries);
  current_ = true;
  bell_.ring();
}

}  // namespace fanwire::cascade
