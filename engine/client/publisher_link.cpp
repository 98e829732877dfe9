#include "client/publisher_link.hpp"

#include <poll.h>

#include "base/error.hpp"
#include "base/placement.hpp"
#include "base/random.hpp"

namespace fanwire::client {

PublisherLink::PublisherLink(const std::filesystem::path& root, std::string_view stream,
                             const base::Fd& ring)
    : directory_(journal::Directory::open(root, stream)), ring_(ring), id_(base::random_id()) {
  if (!attach()) base::fail("no engine is serving the stream '{}'", stream);
  thread_ = base::Placement().start("fw-publisher", [this] { run(); });
}

PublisherLink::~PublisherLink() {
  base::signal_eventfd(stop_);
  thread_.join();
  if (connection_) connection_->channel().shut_down();  // A forked child may hold it too.
}

bool PublisherLink::attach() {
  connection_ = Connection::open(directory_);
  if (!connection_) return false;
  connection_->shared_memory.clear();
  if (!connection_->call({stream::Request::Kind::attach_publisher, 0, id_}, {&ring_, &event_})) {
    return false;
  }
  payload_max_ = connection_->greeting().publisher_payload_max;
  sequencer_sleeps_ = connection_->greeting().sequencer_sleeps != 0;
  return true;
}

bool PublisherLink::await(const base::Fd& fd, short events, int timeout_ms) const {
  std::array<pollfd, 2> wanted{{{stop_.get(), POLLIN, 0}, {fd.get(), events, 0}}};
  poll(wanted.data(), wanted.size(), timeout_ms);
  return wanted[0].revents == 0;
}

void PublisherLink::run() {
  const auto attached = [&] {
    try {
      return attach();
    } catch (const std::exception&) {
      return false;  // Such as an import, which takes no publishers. The next engine may.
    }
  };
  while (await(connection_->channel().fd(), POLLRDHUP, -1)) {
    sequencer_sleeps_ = true;
    for (const EngineWatch watch(directory_); !attached(); watch.clear()) {
      if (!await(watch.fd(), POLLIN, watch.period_ms())) return;
    }
  }
}

}  // namespace fanwire::client
