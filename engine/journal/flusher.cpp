#include "journal/flusher.hpp"

#include "base/error.hpp"

namespace fanwire::journal {

Flusher::Flusher(SegmentCache& segments, Contents& contents, Progress& progress, Preparer& preparer,
                 Durability& durability, Retainer& retainer, Options options,
                 const base::Placement& placement, Log log)
    : segments_(segments),
      contents_(contents),
      progress_(progress),
      preparer_(preparer),
      durability_(durability),
      retainer_(retainer),
      options_(std::move(options)),
      log_(std::move(log)),
      checkpointed_(contents.summary.mark.place) {
  durability_.announce(contents_.summary.mark);
  thread_ = placement.start("fw-flush", [this] { run(); });
}

template <class Step>
void Flusher::attempt(Step&& step) {
  try {
    step();
  } catch (const std::exception& error) {
    complain(error);
  }
}

void Flusher::hurry() noexcept {
  hurried_ = true;
  park_.fence_and_wake();
}

void Flusher::demand() noexcept {
  demanded_ = true;
  hurry();
}

void Flusher::stop() noexcept {
  stopping_ = true;
  park_.fence_and_wake();
  if (thread_.joinable()) thread_.join();
}

void Flusher::finish() {
  while (flush(true)) {
  }
  durability_.throw_if_failed();
  contents_.summary.run.reset();
  store_checkpoint();
  durability_.throw_if_failed();
}

void Flusher::run() {
  auto due = base::SteadyClock::now() + period;
  Place flushed_a_period_ago = contents_.summary.mark.place;
  for (;;) {
    const bool hurried = park_.await([&] { return stopping_ || hurried_; }, due);
    if (stopping_) return;
    hurried_ = false;
    const bool demanded = demanded_.exchange(false);
    try {
      while (flush(demanded || options_.synced) && !stopping_) {
      }
      if (hurried && base::SteadyClock::now() < due) continue;
      // Flushing the page being written costs the writer a fault, so only a stream too slow to
      // finish a page in a whole period has it done.
      if (contents_.summary.mark.place == flushed_a_period_ago) flush(true);
    } catch (const std::exception& error) {
      complain(error);
    }
    flushed_a_period_ago = contents_.summary.mark.place;
    due = base::SteadyClock::now() + period;
  }
}

bool Flusher::flush(bool whole_tail) {
  constexpr SegmentNumber segments_per_checkpoint = 4;
  Summary& summary = contents_.summary;
  const Place from = summary.mark.place;
  const Place tail = progress_.tail.load().place;
  const Place wanted = whole_tail ? tail : tail - offset_of(tail) % base::huge_page_bytes;
  const Place limit =
      std::min(wanted, place_at(segment_of(from) + segments_per_checkpoint, first_record_offset));

  // The disk works on every finished segment while this thread waits for the first.
  if (!options_.synced) durability_.begin_flush_before(segment_of(tail));
  if (limit > from) {
    if (!options_.synced) attempt([&] { durability_.flush(from, limit); });
    summary.advance(segments_, limit, nullptr);
    progress_.had_keyless = summary.had_keyless;
  }
  if (summary.mark.place != checkpointed_) store_checkpoint();
  preparer_.release_before(segment_of(std::min(summary.mark.place, options_.slowest_reader())));
  retainer_.apply(checkpointed_);
  options_.after_flush();
  return limit < wanted;
}

void Flusher::store_checkpoint() {
  const Mark mark = contents_.summary.mark;
  // A new segment's name first, which the checkpoint counts on too.
  if (!options_.synced && std::exchange(named_, segment_of(mark.place)) != segment_of(mark.place))
    attempt([&] { durability_.flush_names(segments_.directory()); });
  // It would vouch for records that may never have reached the disk, so that a power cut leaves
  // damage and not a tear. Only a disk that would otherwise fill is worth that.
  if (durability_.failed() && !retainer_.waits_for_checkpoint()) return;
  // If this fails, nothing is lost: the next start reads more of the journal instead.
  attempt([&] {
    contents_.checkpoint.store(contents_.summary, contents_.keys);
    checkpointed_ = mark.place;
  });
  if (options_.synced) return;
  durability_.announce(mark);
  durability_.wake();
}

void Flusher::complain(const std::exception& error) {
  if (std::exchange(last_complaint_, error.what()) != error.what()) {
    log_(fmt::format("{}: {}", segments_.directory().stream(), error.what()));
  }
}

}  // namespace fanwire::journal
