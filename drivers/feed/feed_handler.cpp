#include "feed/feed_handler.hpp"

#include "feed/arbiter.hpp"

namespace fanwire::feed {

struct FeedHandler::Impl {
  Impl(Stream& stream, FeedOptions options, std::unique_ptr<Decoder> decoder)
      : writer(stream, options.log, std::move(decoder)), arbiter(writer, std::move(options)) {}

  FeedWriter writer;
  Arbiter arbiter;
};

FeedHandler::FeedHandler(Stream& stream, FeedOptions options)
    : FeedHandler(stream, std::move(options), nullptr) {}

FeedHandler::FeedHandler(Stream& stream, FeedOptions options, std::unique_ptr<Decoder> decoder)
    : impl_(std::make_unique<Impl>(stream, std::move(options), std::move(decoder))) {}

FeedHandler::~FeedHandler() = default;

void FeedHandler::on_datagrams(std::span<const port::Datagram> burst, std::size_t line) {
  impl_->arbiter.on_datagrams(burst, line);
}

Bytes FeedHandler::take_request() noexcept { return impl_->arbiter.take_request(); }

void FeedHandler::on_answers(std::span<const port::Datagram> burst, port::Endpoint server) {
  impl_->arbiter.on_answers(burst, server);
}

void FeedHandler::on_idle(std::size_t line) { impl_->arbiter.on_idle(line); }

void FeedHandler::on_timer() { impl_->arbiter.on_timer(); }

std::optional<std::chrono::nanoseconds> FeedHandler::due_in() const {
  return impl_->arbiter.due_in();
}

void FeedHandler::finish() { check(impl_->arbiter.finish()); }

Status FeedHandler::status() const noexcept { return impl_->arbiter.status(); }

FeedTotals FeedHandler::totals() const noexcept { return impl_->writer.tally().totals(); }

}  // namespace fanwire::feed
