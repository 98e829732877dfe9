#include "journal/preparer.hpp"

#include <bit>

#include "base/error.hpp"

namespace fanwire::journal {

namespace {

// With the default segments, they prepare 1 GiB.
constexpr unsigned allowances_max = 8;
std::atomic<unsigned> allowances{0};

}  // namespace

Preparer::Allowance::Allowance() noexcept : granted(++allowances <= allowances_max) {
  if (!granted) --allowances;
}

Preparer::Allowance::~Allowance() {
  if (granted) --allowances;
}

Preparer::Preparer(SegmentCache& segments, Progress& progress, Options options,
                   const base::Placement& placement, Log log)
    : segments_(segments),
      progress_(progress),
      options_(std::move(options)),
      log_(std::move(log)),
      next_number_(options_.first) {
  std::exception_ptr error;
  // On a placed thread, so that the pages come from the sequencer's NUMA node.
  placement
      .start("fw-prepare",
             [&] {
               try {
                 do {
                   prepare_one();
                 } while (chain_.size() * options_.segment_bytes < options_.prepare_bytes);
               } catch (...) {
                 error = std::current_exception();
               }
             })
      .join();
  if (error) {
    stop();
    std::rethrow_exception(error);
  }
  thread_ = placement.start("fw-prepare", [this] { run(); });
}

Preparer::~Preparer() { stop(); }

void Preparer::stop() noexcept {
  stopping_ = true;
  thread_park_.fence_and_wake();
  if (thread_.joinable()) thread_.join();
  const std::scoped_lock lock(mutex_);
  for (; !chain_.empty() && chain_.back()->blank(); chain_.pop_back()) {
    segments_.directory().remove_segment(chain_.back()->number());
  }
}

bool Preparer::wanted() const noexcept {
  return next_number_ <= std::max(progress_.newest_segment.load(), options_.first) + spares_;
}

void Preparer::run() {
  for (;;) {
    thread_park_.await([&] { return stopping_ || wanted(); });
    if (stopping_) return;
    try {
      prepare_one();
      if (failure_.exchange(Status::ok) != Status::ok) {
        log_(fmt::format("{}: the journal has room again", segments_.directory().stream()));
      }
      progress_.refusal.store(Status::ok);
      writer_park_.fence_and_wake();
      options_.on_change();
    } catch (const base::SystemError& error) {
      wait_out_failure(error);
    } catch (const std::bad_alloc&) {
      wait_out_failure(base::SystemError("cannot prepare a segment", ENOMEM));
    }
  }
}

// Subscribers are told only once the writer is refused, as its segment may last a long time yet.
void Preparer::wait_out_failure(const base::SystemError& error) {
  // Nothing announces that a disk has room again.
  const auto retry_at = base::SteadyClock::now() + std::chrono::milliseconds(100);
  if (failure_ == Status::ok) {
    writer_refused_ = false;
    log_(fmt::format("{}: {}", segments_.directory().stream(), error.what()));
  }
  const bool full = error.code() == ENOSPC || error.code() == EDQUOT;
  const Status failure = failure_ = full ? Status::disk_full : Status::journal_failed;
  writer_park_.fence_and_wake();
  const auto untold = [&] { return writer_refused_ && progress_.refusal != failure; };
  while (thread_park_.await([&] { return stopping_ || untold(); }, retry_at) && !stopping_) {
    progress_.refusal.store(failure);
    options_.on_change();
  }
}

std::size_t Preparer::next_size() {
  if (allowance_.granted || options_.prepare_bytes != 0) return options_.segment_bytes;
  std::uint64_t written = 0;
  if (const auto newest = find(progress_.newest_segment); newest && newest->started()) {
    if (!bytes_before_) bytes_before_ = newest->header().bytes_before;
    written = newest->header().bytes_before - *bytes_before_;
  }
  return std::clamp<std::size_t>(std::bit_ceil(written), segment_bytes_min, options_.segment_bytes);
}

void Preparer::prepare_one() {
  const auto offer = [this](const std::shared_ptr<Segment>& mapped) {
    {
      const std::scoped_lock lock(mutex_);
      unfinished_ = mapped;
    }
    last_mapped_ = mapped->number();
    writer_park_.fence_and_wake();
  };
  auto segment = Segment::prepare(segments_.directory(), next_number_, next_size(), options_.pages,
                                  offer, stopping_);
  segments_.share(segment);
  const std::scoped_lock lock(mutex_);
  chain_.push_back(segment);  // The last step that can fail.
  ++next_number_;
  // order(prepared): hands the segment to the writer.
  if (chain_.size() > 1) chain_.end()[-2]->next.store(segment.get(), std::memory_order_release);
}

Status Preparer::await_next(const Segment& current) noexcept {
  // order(prepared): pairs with prepare_one.
  const auto ready = [&] { return current.next.load(std::memory_order_acquire) != nullptr; };
  if (ready()) return Status::ok;
  if (failure_ == Status::ok && spares_ < spares_max) ++spares_;
  Status failure = Status::ok;
  const auto settled = [&] {
    failure = failure_;
    return ready() || failure != Status::ok;
  };
  writer_park_.await([&] { return settled() || last_mapped_ > current.number(); });
  if (!settled()) help_prepare(current);
  writer_park_.await(settled);
  if (ready()) return Status::ok;
  if (!writer_refused_.exchange(true)) thread_park_.fence_and_wake();
  return failure;
}

// The writer's core would only idle, so it takes the page faults from the far end meanwhile.
void Preparer::help_prepare(const Segment& current) noexcept {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<Segment> segment = unfinished_.lock();
  lock.unlock();
  for (std::size_t end = segment ? segment->size() : 0; end > 0 && current.next == nullptr;) {
    const std::size_t start = (end - 1) / base::huge_page_bytes * base::huge_page_bytes;
    if (!segment->mapping().populate(base::Access::write, start, end - start)) return;
    end = start;
  }
}

std::shared_ptr<Segment> Preparer::find(SegmentNumber number) {
  const std::scoped_lock lock(mutex_);
  if (chain_.empty()) return nullptr;
  const std::size_t at = number - chain_.front()->number();
  return at < chain_.size() ? chain_[at] : nullptr;
}

void Preparer::release_before(SegmentNumber number) {
  std::vector<std::shared_ptr<Segment>> unmapped_outside_the_lock;
  const std::scoped_lock lock(mutex_);
  for (; chain_.size() > 1 && chain_.front()->number() < number; chain_.pop_front()) {
    unmapped_outside_the_lock.push_back(std::move(chain_.front()));
  }
}

}  // namespace fanwire::journal
