#include "stream/host.hpp"

#include "base/boot.hpp"
#include "journal/replica.hpp"

namespace fanwire::stream {
namespace {

journal::Directory host_directory(std::string_view name, const StreamOptions& options,
                                  const Surroundings& surroundings, Role role) {
  if (options.segment_bytes < segment_bytes_min || options.segment_bytes > segment_bytes_max) {
    base::fail("the segment size must be from 4 MiB to 1 GiB, not {} bytes", options.segment_bytes);
  }
  if (options.workers > workers_max) {
    base::fail("a stream has at most {} workers, not {}", workers_max, options.workers);
  }
  check(options.retain);
  if (!role.replica) return journal::Directory::host(surroundings.dir, name);
  if (role.original == nullptr) return journal::Directory::host_replica(surroundings.dir, name, {});
  if (role.original->epochs.empty()) base::fail("the original of '{}' names no epoch", name);
  auto directory =
      journal::Directory::host_replica(surroundings.dir, name, role.original->stream_id);
  journal::cut_back_to(directory, *role.original, surroundings.log);
  return directory;
}

Source current_source(const journal::Summary& summary) {
  const auto [name, next_number] = summary.current_source();
  return {std::string(name), next_number};
}

}  // namespace

Host::Host(std::string_view name, const StreamOptions& options, Surroundings& surroundings,
           Role role)
    : directory_(host_directory(name, options, surroundings, role)),
      shared_memory_(base::create_shared_memory("fanwire-state", sizeof(SharedState))),
      shared_mapping_(shared_memory_, sizeof(SharedState), base::Access::write),
      shared_(*std::construct_at(shared_mapping_.as<SharedState>())),
      segments_(directory_),
      contents_(segments_),
      retainer_(retain_at_start(options)),
      recovery_(recover(options, role.original, surroundings.log)),
      recovered_(contents_.summary.recovered()),
      last_source_(current_source(contents_.summary)),
      preparer_(segments_, shared_.journal,
                {journal::segment_of(contents_.summary.mark.place) + 1,
                 options.segment_bytes / base::page_bytes * base::page_bytes, options.prepare_bytes,
                 shared_.synced ? journal::Segment::Pages::small : journal::Segment::Pages::huge,
                 [this] { base::signal_eventfd(prepared_); }},
                surroundings.placement, surroundings.log),
      written_(shared_.synced ? unflushed_tail_ : shared_.journal.tail),
      writer_(stream_.point_, shared_.journal, written_, preparer_,
              *preparer_.find(preparer_.first()), contents_.summary.mark.sequence, recovery_.bytes),
      durability_(preparer_, shared_.journal),
      committer_(shared_.synced
                     ? std::optional<journal::Committer>(std::in_place, directory_, durability_,
                                                         written_, shared_.journal)
                     : std::nullopt),
      indexer_(segments_, shared_.journal, surroundings.placement, surroundings.log),
      fanout_(contents_.keys, *preparer_.find(preparer_.first()), shared_.journal,
              shared_.fanned_out, {options.workers, surroundings.workers_sleep},
              surroundings.placement),
      sequencer_(stream_.point_, writer_, contents_.keys, fanout_, shared_,
                 committer_ ? &*committer_ : nullptr),
      ingress_(stream_, sequencer_, surroundings.alarm, recovered_, shared_),
      settler_(shared_, stream_.batch_open_, stream_.time_floor_, written_, role.replica),
      flusher_(segments_, contents_, shared_.journal, preparer_, durability_, retainer_,
               {shared_.synced, [this] { return fanout_.slowest(); },
                [this, &alarm = surroundings.alarm] {
                  indexer_.prompt();
                  settler_.settle();
                  if (const auto overdue = retainer_.overdue()) {
                    sequencer_.ask_to_end(*overdue);
                    base::signal_eventfd(alarm.event);
                  }
                }},
               surroundings.placement, surroundings.log) {
  stream_.host_ = this;
  stream_.sequencer_ = &sequencer_;
  base::forbid_new_writers(shared_memory_);
  // In the journal too, from which a lost checkpoint is rebuilt.
  if (recovery_.began_epoch) {
    check(sequencer_.append(journal::epoch_record(shared_.epochs[shared_.epoch_count - 1])));
    sequencer_.commit();
  }
  if (role.replica) sequencer_.resume_source(last_source_.name, last_source_.next_number);
  const bool accepts_publishers = options.accept_publishers && !role.replica;
  scheduler_.emplace(journal(), fanout_, surroundings.placement, surroundings.log);
  housekeeper_.emplace(
      Services{journal(), fanout_, *scheduler_, accepts_publishers ? &ingress_ : nullptr},
      // A writer that needs new segments is fast enough to keep the disk busy.
      Housekeeper::Options{
          shared_memory_, surroundings.sequencer_sleeps,
          static_cast<std::uint32_t>(std::min(options.publisher_payload_max, payload_bytes_max)),
          prepared_, [this] { flusher_.hurry(); },
          [this](StreamStat& stat) { add_counters(stat); }},
      surroundings.placement, surroundings.log);
  if (committer_) start_committer(surroundings);
}

// The committer's thread calls on parts that are declared after it.
Host::~Host() {
  if (committer_) committer_->stop();
}

// Before anything is written, so that retention can make room on a full disk.
journal::Retainer Host::retain_at_start(const StreamOptions& options) {
  const std::uint64_t wanted_free = options.retain.free_bytes;
  if (const auto disk = directory_.space().capacity; wanted_free != 0 && wanted_free >= disk) {
    base::fail("retention cannot keep {} bytes free on a disk of {}, and would delete all history",
               wanted_free, disk);
  }
  contents_.report(shared_.journal);
  journal::Retainer retainer(segments_, shared_.journal, options.retain);
  retainer.apply(contents_.resumed_at);
  return retainer;
}

journal::Recovery Host::recover(const StreamOptions& options, const Original* original,
                                const Log& log) {
  static_cast<void>(stream_.clock_.now());  // So that it knows its rate by the first message.
  shared_.synced = options.sync == Sync::always;
  shared_.recorded_time = options.recorded_time;
  const journal::Recovery recovery =
      journal::recover(segments_, contents_, {base::boot_id(), shared_.synced}, original, log);
  shared_.journal.had_keyless = contents_.summary.had_keyless;
  shared_.journal.leapt_to = contents_.summary.leapt_to;
  shared_.take_from(contents_.summary);
  stream_.point_.time = contents_.summary.time;
  return recovery;
}

void Host::start_committer(Surroundings& surroundings) {
  const auto wake_sequencer = [&surroundings] {
    if (surroundings.sequencer_sleeps) base::signal_eventfd(surroundings.alarm.event);
  };
  committer_->start(
      surroundings.placement,
      [this, wake_sequencer](journal::Mark tail) {
        fanout_.deliver(tail);
        wake_sequencer();
      },
      [this, wake_sequencer, &log = surroundings.log](const Error& error) {
        log(fmt::format("{}: {}; it takes no more messages", name(), error.what()));
        shared_.journal.broken = true;
        base::signal_eventfd(prepared_);
        wake_sequencer();
      });
}

Status Host::flush() noexcept {
  const Sequence last = last_sequence();
  if (!committer_ && shared_.journal.durable_sequence < last) flusher_.demand();
  return durability_.await(last);
}

void Host::close() {
  // Bounded, as a publisher may never pause. What is left waits in its ring for the next engine.
  constexpr int polls_max = 4096;
  for (int i = 0; i < polls_max && ingress_.poll() != 0; ++i) {
  }
  if (committer_) {
    committer_->stop();
    ingress_.send_receipts();
  }
  housekeeper_.reset();
  scheduler_.reset();
  preparer_.stop();
  flusher_.stop();
  writer_.close();
  indexer_.prompt();
  flusher_.finish();
  indexer_.finish();
}

Counter& Host::counter(std::string_view name) {
  const std::scoped_lock lock(counters_mutex_);
  return counters_[std::string(name)];
}

void Host::on_stat(std::function<void(StreamStat&)> amend) {
  const std::scoped_lock lock(amend_mutex_);
  amend_stat_ = std::move(amend);
}

void Host::add_counters(StreamStat& stat) {
  stat.counters["times_held"] = stream_.times_held_.value();
  {
    const std::scoped_lock lock(counters_mutex_);
    for (const auto& [name, counter] : counters_) stat.counters[name] = counter.value();
  }
  const std::scoped_lock lock(amend_mutex_);
  if (amend_stat_) amend_stat_(stat);
}

}  // namespace fanwire::stream
