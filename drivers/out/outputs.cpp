#include "out/outputs.hpp"

#include "base/events.hpp"
#include "feed/wire_session.hpp"
#include "out/mold_sender.hpp"
#include "out/request_server.hpp"
#include "out/soup_server.hpp"

namespace fanwire::out {

struct Outputs::Impl {
  Impl(Stream& stream, OutputOptions options) : context(stream, std::move(options)) {}

  void announce() const noexcept {
    for (const Worker* worker : senders) worker->bell().ring();
  }

  void post(Notice notice) {
    notice.sequence = context.stream.last_sequence() + 1;
    context.post(std::move(notice));
    announce();
  }

  Context context;
  std::optional<Catalog> catalog;
  std::optional<MoldSender> mold;
  std::optional<RequestServer> requests;
  std::optional<SoupServer> soup;
  std::vector<const Worker*> senders;
  std::vector<port::Ferry*> polled;
  /// Over the descriptors of those.
  base::Epoll epoll;
};

Outputs::Outputs(Stream& stream, OutputOptions options)
    : impl_(std::make_unique<Impl>(stream, std::move(options))) {
  Impl& self = *impl_;
  const OutputOptions& given = self.context.options;
  const Start tail = find_tail(self.context);
  const feed::notes::Notes& notes = stream.recovered().notes;
  const std::string_view source = feed::notes::find(notes, feed::notes::source);
  const auto end = feed::session_end(notes, source);
  const auto session = feed::wire_session(source);
  if (end && session && tail.place == Place{*session, *end}) end_session();

  if (given.requests || given.soup) self.catalog.emplace(self.context);
  // The likeliest to fail comes before the first packet.
  if (given.soup) self.senders.push_back(&self.soup.emplace(self.context, *self.catalog).worker());
  if (given.requests) self.requests.emplace(self.context, *self.catalog);
  if (given.mold) self.senders.push_back(&self.mold.emplace(self.context, tail).worker());

  if (!given.ports_are_polled) return;
  if (self.mold) self.polled.push_back(&self.mold->conduit().ferry());
  if (self.requests) self.polled.push_back(&self.requests->conduit().ferry());
  for (port::Ferry* ferry : self.polled) self.epoll.add(ferry->wakeup().descriptor, EPOLLIN);
}

Outputs::~Outputs() = default;

std::size_t Outputs::poll() {
  std::size_t work = 0;
  for (port::Ferry* ferry : impl_->polled) work += ferry->poll();
  return work;
}

Input::Wakeup Outputs::wakeup() {
  Wakeup soonest{impl_->epoll.fd().get()};
  for (port::Ferry* ferry : impl_->polled) {
    const auto within = ferry->wakeup().within;
    if (within) soonest.within = std::min(*within, soonest.within.value_or(*within));
  }
  return soonest;
}

void Outputs::begin_session(std::string_view source, std::uint64_t next_number) {
  if (!feed::wire_session(source)) return;
  impl_->post({.source = std::string(source), .number = next_number});
}

void Outputs::end_session() { impl_->post({}); }

void Outputs::finish() {
  using namespace std::chrono_literals;
  Context& context = impl_->context;
  const Sequence tail = context.stream.last_sequence() + 1;
  const bool is_own = find_tail(context).place == Place{context.own_session, tail};
  if (is_own && !context.stream.is_replica()) end_session();
  context.closing_at = tail;
  impl_->announce();
  const Instant deadline = Clock::now() + 2s;
  while (!std::ranges::all_of(impl_->senders, &Worker::done) && Clock::now() < deadline) {
    if (poll() == 0) std::this_thread::sleep_for(100us);
  }
  if (impl_->mold && !impl_->mold->worker().done()) {
    context.log("stopping before MoldUDP64 has sent every message");
  }
}

port::Endpoint Outputs::soup_endpoint() const noexcept { return impl_->soup->endpoint(); }

}  // namespace fanwire::out
