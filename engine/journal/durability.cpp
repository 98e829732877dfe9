#include "journal/durability.hpp"

namespace fanwire::journal {

template <class Flush>
void Durability::remember_failure(Flush&& flush) {
  try {
    flush();
  } catch (const Error&) {
    if (!failed_) error_ = std::current_exception();
    failed_ = true;
    wake();
    throw;
  }
}

void Durability::begin_flush_before(SegmentNumber number) {
  for (begun_ = std::max(begun_, preparer_.first()); begun_ < number; ++begun_) {
    if (const auto segment = preparer_.find(begun_)) segment->begin_flush();
  }
}

void Durability::flush(Place from, Place until) {
  for (SegmentNumber number = segment_of(from); number <= segment_of(until); ++number) {
    const auto segment = preparer_.find(number);
    if (!segment) continue;  // The last engine's, which recovery flushed.
    remember_failure([&] {
      segment->flush(number == segment_of(from) ? offset_of(from) : 0,
                     number == segment_of(until) ? offset_of(until) : segment->size());
    });
  }
}

void Durability::flush_names(const Directory& directory) {
  remember_failure([&] { directory.flush(directory.fd()); });
}

void Durability::announce(Mark mark) noexcept {
  if (!failed_) progress_.durable_sequence = mark.sequence - 1;
}

Status Durability::await(Sequence last) noexcept {
  const auto reached = [&] {
    return progress_.durable_sequence >= last && progress_.tail.load().sequence > last;
  };
  park_.await([&] { return reached() || failed_; });
  return reached() ? Status::ok : Status::journal_failed;
}

}  // namespace fanwire::journal
