#include "relay/reporter.hpp"

#include <algorithm>

#include "gateway/gateway.hpp"

namespace fanwire::relay {
namespace {

constexpr auto shown = std::to_array<std::pair<const char*, std::uint64_t Figures::*>>(
    {{"relay_connected", &Figures::connected},
     {"relay_cut_off", &Figures::cut_off},
     {"relay_lag", &Figures::lag},
     {"relay_hops", &Figures::hops},
     {"relay_messages", &Figures::messages},
     {"relay_connects", &Figures::connects},
     {"relay_failures", &Figures::failures},
     {"relay_redirects", &Figures::redirects},
     {"relay_loops", &Figures::loops},
     {"relay_forks", &Figures::forks},
     {"relay_leapt", &Figures::leapt},
     {"relay_bytes", &Figures::bytes},
     {"relay_missed", &Figures::missed},
     {"relay_garbage", &Figures::garbage}});

}  // namespace

void Figures::add(const link::ReceiverCounters& now, link::ReceiverCounters& added) noexcept {
  bytes += now.bytes - added.bytes;
  missed += now.missed - added.missed;
  garbage += now.garbage - added.garbage;
  added = now;
}

Reporter::Reporter(const Engine& engine, const RelayOptions& options)
    : options_(options), watchdog_(engine.start_thread("fw-watchdog", [this] { watch(); })) {}

Reporter::~Reporter() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  stop_.notify_one();
  watchdog_.join();
}

void Reporter::tell(const std::string& line) {
  constexpr std::size_t told_max = 64;
  if (told_.size() == told_max) told_.clear();
  if (told_.insert(line).second) options_.log(line);
}

void Reporter::attach(Stream* stream) {
  now.open = stream != nullptr;
  const std::scoped_lock lock(mutex_);
  upstream_told_.reset();
  counters_.clear();
  cut_off_counter_ = stream != nullptr ? &stream->counter("relay_cut_off") : nullptr;
  if (stream == nullptr) return;
  for (const auto& [name, figure] : shown) counters_.push_back(&stream->counter(name));
}

bool Reporter::publish(std::span<const port::Endpoint> upstreams,
                       const std::vector<std::uint64_t>& path) {
  // A reader must not hold the sequencer up.
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock) return false;
  figures.connected = now.upstream != port::Endpoint{} ? 1 : 0;
  figures.cut_off = now.cut_off ? 1 : 0;
  figures.lag = now.upstream_last_seq - std::min(now.upstream_last_seq, now.last_seq);
  figures.hops = figures.connected * path.size();
  for (std::size_t i = 0; i < counters_.size(); ++i) counters_[i]->set(figures.*shown.at(i).second);

  const auto& told = upstream_told_;
  const bool is_told = told && told->cut_off == now.cut_off && told->path == path &&
                       std::ranges::equal(told->addresses, upstreams);
  if (options_.gateway != nullptr && !is_told) {
    upstream_told_ = {{upstreams.begin(), upstreams.end()}, now.cut_off, path};
    options_.gateway->set_upstream(options_.stream, *upstream_told_);
  }
  published_ = now;
  looks_since_published_ = 0;
  return true;
}

RelayStatus Reporter::status() const {
  const std::scoped_lock lock(mutex_);
  return published_;
}

// With an upstream it publishes many times a second. Looks are counted, and not the time, since a
// pause of the whole process is no hang.
void Reporter::watch() {
  constexpr std::chrono::milliseconds between_looks{125};
  constexpr unsigned looks_max = 4;
  std::unique_lock lock(mutex_);
  while (!stop_.wait_for(lock, between_looks, [&] { return stopping_; })) {
    if (published_.cut_off || ++looks_since_published_ < looks_max) continue;
    published_.cut_off = true;
    if (cut_off_counter_ != nullptr) cut_off_counter_->set(1);
    if (!upstream_told_) continue;
    upstream_told_->cut_off = true;
    options_.gateway->set_upstream(options_.stream, *upstream_told_);
  }
}

}  // namespace fanwire::relay
