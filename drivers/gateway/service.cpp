#include "gateway/service.hpp"

namespace fanwire::gateway {

void Loans::end() noexcept {
  while (first_) {
    const std::shared_ptr<Service> service = std::move(first_);
    first_ = std::move(service->next_lent_);
    service->lent_ = false;
    service->lent_mutex_.unlock();
  }
}

Service::Service(Stream& stream, std::filesystem::path root,
                 std::shared_ptr<const DoorFigures> door, Loans& loans)
    : name(stream.name()),
      dir(std::move(root)),
      stream_(stream),
      journal_(stream),
      roll_(std::move(door)),
      loans_(loans) {
  stream.on_stat([this](StreamStat& stat) { roll_.amend(stat); });
}

void Service::detach() {
  stream_.on_stat({});
  detached_ = true;
  const std::scoped_lock lock(lent_mutex_);
  journal_.reset();
}

bool Service::borrow() {
  if (lent_) return true;
  if (detached_ || !lent_mutex_.try_lock()) return false;
  if (!journal_) {
    lent_mutex_.unlock();
    return false;
  }
  lent_ = true;
  next_lent_ = std::exchange(loans_.first_, shared_from_this());
  return true;
}

std::size_t Service::read(Sequence first, std::span<Message> messages) {
  try {
    const auto message = borrow() ? journal_->read(first) : std::nullopt;
    if (message) messages.front() = *message;
    return message ? 1 : 0;
  } catch (const Error&) {
    return 0;  // The receiver comes again, and its new subscription names the cause.
  }
}

link::Welcome Service::welcome() {
  link::Welcome welcome;
  welcome.path = upstream.path;
  if (!borrow()) return welcome;
  welcome.stream_id = stream_.id();
  welcome.range.epochs.assign(stream_.epochs().begin(), stream_.epochs().end());
  welcome.range.last_seq = stream_.readable_sequence();
  try {
    welcome.range.first_seq = welcome.range.last_seq == 0 ? 0 : journal_->first_sequence();
  } catch (const Error&) {
    welcome.range.first_seq = 1;  // Its start is damaged, which a subscription from there says.
  }
  return welcome;
}

void Service::note_end() {
  if (borrow()) journal_->note_end();
}

void Service::rest() {
  if (borrow()) journal_->rest();
}

}  // namespace fanwire::gateway
