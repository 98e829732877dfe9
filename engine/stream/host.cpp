#include "stream/host.hpp"

#include "base/error.hpp"
#include "journal/recovery.hpp"
#include "journal/retention.hpp"

namespace fanwire::stream {
namespace {

journal::Directory host_directory(std::string_view name, const StreamOptions& options,
                                  const std::filesystem::path& root) {
  if (options.segment_bytes < segment_bytes_min || options.segment_bytes > segment_bytes_max) {
    base::fail("the segment size must be from 4 MiB to 1 GiB, not {} bytes", options.segment_bytes);
  }
  return journal::Directory::host(root, name);
}

}  // namespace

Host::Host(std::string_view name, const StreamOptions& options, Surroundings& surroundings)
    : directory_(host_directory(name, options, surroundings.dir)),
      shared_memory_(base::create_shared_memory("fanwire-state", sizeof(SharedState))),
      shared_mapping_(shared_memory_, sizeof(SharedState), base::Access::write),
      shared_(*std::construct_at(shared_mapping_.as<SharedState>())),
      segments_(directory_),
      contents_(segments_),
      recovered_(contents_.summary.recovered()),
      bytes_before_(recover(options, surroundings.log)),
      first_segment_(journal::segment_of(contents_.summary.mark.place) + 1),
      preparer_(segments_, shared_.journal,
                {first_segment_, options.segment_bytes / base::page_bytes * base::page_bytes,
                 options.prepare_bytes, [this] { base::signal_eventfd(prepared_); }},
                surroundings.placement, surroundings.log),
      writer_(stream_.point_, shared_.journal, preparer_, *preparer_.find(first_segment_),
              contents_.summary.mark.sequence, bytes_before_),
      flusher_(segments_, contents_, shared_.journal, preparer_,
               {options.retain.bytes, shared_.fanned_out}, surroundings.placement,
               surroundings.log),
      fanout_(contents_.keys, *preparer_.find(first_segment_), shared_.journal.tail,
              shared_.fanned_out, surroundings.placement),
      sequencer_(stream_.point_, writer_, contents_.keys, fanout_),
      ingress_(stream_, sequencer_, surroundings.alarm, recovered_) {
  stream_.host_ = this;
  stream_.sequencer_ = &sequencer_;
  base::forbid_new_writers(shared_memory_);
  const replay::Journal journal{segments_, shared_.journal, contents_.keys};
  scheduler_.emplace(journal, fanout_, surroundings.placement, surroundings.log);
  housekeeper_.emplace(
      Services{journal, fanout_, *scheduler_, options.accept_publishers ? &ingress_ : nullptr},
      // A writer that needs new segments is fast enough to keep the disk busy.
      Housekeeper::Options{shared_memory_, surroundings.sequencer_sleeps, prepared_,
                           [this] { flusher_.hurry(); },
                           [this](StreamStat& stat) { add_counters(stat); }},
      surroundings.placement, surroundings.log);
}

std::uint64_t Host::recover(const StreamOptions& options, const Log& log) {
  static_cast<void>(stream_.clock_.now());  // So that it knows its rate by the first message.
  const std::uint64_t bytes = journal::recover(segments_, contents_, log);
  contents_.report(shared_.journal);
  // Before any segment is prepared, so that retention can make room on a full disk.
  journal::apply_retention(segments_, shared_.journal, options.retain.bytes, bytes,
                           contents_.resumed_at);
  stream_.point_.time = contents_.summary.time;
  return bytes;
}

void Host::close() {
  // Bounded, as a publisher may never pause. What is left waits in its ring for the next engine.
  constexpr int polls_max = 4096;
  for (int i = 0; i < polls_max && ingress_.poll() != 0; ++i) {
  }
  housekeeper_.reset();
  scheduler_.reset();
  preparer_.stop();
  flusher_.stop();
  writer_.close();
  flusher_.finish();
}

Counter& Host::counter(std::string_view name) {
  const std::scoped_lock lock(counters_mutex_);
  return counters_[std::string(name)];
}

void Host::add_counters(StreamStat& stat) {
  stat.counters["times_held"] = stream_.times_held_.value();
  const std::scoped_lock lock(counters_mutex_);
  for (const auto& [name, counter] : counters_) stat.counters[name] = counter.value();
}

}  // namespace fanwire::stream
