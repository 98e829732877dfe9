#include "journal/flusher.hpp"

#include "base/error.hpp"
#include "journal/retention.hpp"

namespace fanwire::journal {

Flusher::Flusher(SegmentCache& segments, Contents& contents, Progress& progress, Preparer& preparer,
                 Options options, const base::Placement& placement, Log log)
    : segments_(segments),
      contents_(contents),
      progress_(progress),
      preparer_(preparer),
      options_(options),
      log_(std::move(log)) {
  progress_.durable_sequence = contents_.summary.mark.sequence - 1;
  thread_ = placement.start("fw-flush", [this] { run(); });
}

void Flusher::hurry() noexcept {
  hurried_ = true;
  park_.fence_and_wake();
}

void Flusher::stop() noexcept {
  stopping_ = true;
  park_.fence_and_wake();
  if (thread_.joinable()) thread_.join();
}

void Flusher::finish() {
  while (flush(true)) {
  }
  // After a failed flush the kernel marks the pages clean, so later ones succeed in vain.
  if (flush_error_) std::rethrow_exception(flush_error_);
}

void Flusher::run() {
  auto due = base::SteadyClock::now() + period;
  Place flushed_a_period_ago = contents_.summary.mark.place;
  for (;;) {
    const bool hurried = park_.await([&] { return stopping_ || hurried_; }, due);
    if (stopping_) return;
    hurried_ = false;
    try {
      while (flush(false) && !stopping_) {
      }
      if (hurried) continue;
      // Flushing the page being written costs the writer a fault, so only a stream too slow to
      // finish a page in a whole period has it done.
      if (contents_.summary.mark.place == flushed_a_period_ago) flush(true);
    } catch (const Error& error) {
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
  for (; flush_begun_ < segment_of(tail); ++flush_begun_) {
    if (const auto segment = preparer_.find(flush_begun_)) segment->begin_flush();
  }
  if (limit > from) {
    for (SegmentNumber number = segment_of(from); number <= segment_of(limit); ++number) {
      const auto segment = preparer_.find(number);
      if (!segment) continue;  // The last engine's, which recovery flushed.
      try {
        segment->flush(number == segment_of(from) ? offset_of(from) : 0,
                       number == segment_of(limit) ? offset_of(limit) : segment->size());
      } catch (const Error&) {
        flush_error_ = std::current_exception();
        throw;
      }
    }
    summary.advance(segments_, limit, nullptr);
  }
  if (summary.mark.place != checkpointed_) store_checkpoint();
  preparer_.release_before(
      segment_of(std::min(summary.mark.place, options_.slowest_reader.load().place)));
  apply_retention(segments_, progress_, options_.retain_bytes,
                  preparer_.find(segment_of(tail))->bytes_until(offset_of(tail)), checkpointed_);
  return limit < wanted;
}

void Flusher::store_checkpoint() {
  try {
    contents_.checkpoint.store(contents_.summary, contents_.keys);
    checkpointed_ = contents_.summary.mark.place;
  } catch (const Error& error) {
    // Nothing is lost: the next start reads more of the journal instead.
    complain(error);
    segments_.directory().flush(segments_.directory().fd());
  }
  if (!flush_error_) progress_.durable_sequence = contents_.summary.mark.sequence - 1;
}

void Flusher::complain(const Error& error) {
  if (std::exchange(last_complaint_, error.what()) != error.what()) {
    log_(fmt::format("{}: {}", segments_.directory().stream(), error.what()));
  }
}

}  // namespace fanwire::journal
