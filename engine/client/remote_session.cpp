#include "client/remote_session.hpp"

#include <fcntl.h>

namespace fanwire::client {

RemoteSession::RemoteSession(PollerContext& poller, std::shared_ptr<Remote> remote)
    : poller_(poller), remote_(std::move(remote)), uplink_(remote_->open()) {
  const int descriptor = uplink_->wakeup().descriptor;
  if (!poller_.epoll || descriptor < 0) return;
  descriptor_ = base::Fd::or_throw(fcntl(descriptor, F_DUPFD_CLOEXEC, 0), "a port's descriptor");
  poller_.epoll->add(descriptor_, EPOLLIN);
}

RemoteSession::~RemoteSession() {
  for (const auto& [reader, owner] : readers_) reader->stop();
  if (descriptor_) poller_.epoll->remove(descriptor_);
}

std::shared_ptr<Subscribed> RemoteSession::subscribe(std::string_view stream,
                                                     const SubscribeOptions& options) {
  // Also if it fails: waiting may have taken the others' datagrams from the port.
  poller_.attention.raise();
  check_stream_name(stream);
  auto reader = std::make_shared<RemoteReader>(*this, options);
  reader->start(*uplink_, stream, options,
                dictionaries_.try_emplace(std::string(stream)).first->second);
  readers_.emplace(reader.get(), reader);
  ++poller_.open_subscriptions;
  touch(*reader);
  return reader;
}

void RemoteSession::attend(Harvest& harvest) {
  for (RemoteReader* reader : std::exchange(touched_, {})) {
    reader->touched = false;
    if (reader->ended) {
      reader->stop();
      if (reader->queued) std::erase(queue_, reader);
      readers_.erase(reader);
      continue;
    }
    try {
      reader->act();
      enqueue(*reader);
    } catch (const Error& error) {
      reader->fail(error, harvest);
    }
  }
}

void RemoteSession::enqueue(RemoteReader& reader) {
  if (reader.has_more() && !std::exchange(reader.queued, true)) queue_.push_back(&reader);
}

void RemoteSession::gather(Harvest& harvest, std::size_t count_max) {
  try {
    for (detail::Inbox* filled : uplink_->poll()) enqueue(static_cast<RemoteReader&>(*filled));
  } catch (const Error& error) {
    for (const auto& [reader, owner] : readers_) {
      if (!reader->ended) reader->fail(error, harvest);
    }
  }
  auto next = queue_.begin();
  for (; next != queue_.end() && count_max != 0 && harvest.has_room(); ++next) {
    RemoteReader& reader = **next;
    reader.queued = false;
    if (!reader.has_more()) continue;
    drained_.push_back(&reader);
    try {
      count_max -= reader.gather(harvest, count_max);
    } catch (const Error& error) {
      reader.fail(error, harvest);
    }
  }
  queue_.erase(queue_.begin(), next);
  if (harvest.empty()) release();  // No handler will run, and then nothing else would.
}

void RemoteSession::release() noexcept {
  for (RemoteReader* reader : drained_) {
    reader->release();
    enqueue(*reader);
  }
  drained_.clear();
}

void RemoteSession::prepare_to_sleep() {
  const auto within = queue_.empty() ? uplink_->wakeup().within : std::chrono::nanoseconds(0);
  if (within) poller_.due = std::min(poller_.due, base::SteadyClock::now() + *within);
}

void RemoteSession::touch(RemoteReader& reader) {
  if (!std::exchange(reader.touched, true)) touched_.push_back(&reader);
  poller_.attention.raise();
}

void RemoteSession::end(RemoteReader& reader) {
  if (!std::exchange(reader.ended, true)) --poller_.open_subscriptions;
  touch(reader);
}

}  // namespace fanwire::client
