#include "feed/feed_handler.hpp"

#include "feed/arbiter.hpp"

namespace fanwire::feed {

struct FeedHandler::Impl {
  Impl(Stream& stream, FeedOptions options)
      : writer(stream, options.log), arbiter(writer, std::move(options)) {}

  FeedWriter writer;
  Arbiter arbiter;
};

FeedHandler::FeedHandler(Stream& stream, FeedOptions options)
    : impl_(std::make_unique<Impl>(stream, std::move(options))) {}

FeedHandler::~FeedHandler() = default;

void FeedHandler::on_datagrams(std::span<const port::Datagram> burst, std::size_t /*line*/) {
  impl_->arbiter.on_datagrams(burst);
}

void FeedHandler::on_timer() { impl_->arbiter.on_timer(); }

std::optional<std::chrono::nanoseconds> FeedHandler::due_in() const {
  return impl_->arbiter.due_in();
}

void FeedHandler::finish() { check(impl_->arbiter.finish()); }

Status FeedHandler::status() const noexcept { return impl_->arbiter.status(); }

FeedTotals FeedHandler::totals() const noexcept { return impl_->writer.tally().totals(); }

}  // namespace fanwire::feed
