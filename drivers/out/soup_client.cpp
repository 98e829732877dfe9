#include "out/soup_client.hpp"

#include <fmt/core.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

namespace fanwire::out {
namespace {

namespace soup = feed::soup;
using namespace std::chrono_literals;

/// A sink for a Reader that only waits for a place.
struct Ignore {
  static bool jump(const Place& /*place*/) { return false; }
  static void take(const Message& /*message*/) {}
};

bool is_over(const Catalog::Found& found) { return found.has_ended || !found.is_current; }

}  // namespace

SoupClient::SoupClient(Context& context, Catalog& catalog, SoupTally& tally,
                       std::unique_ptr<SoupConnection> connection, const Bell& when_done)
    : context_(context),
      catalog_(catalog),
      tally_(tally),
      connection_(std::move(connection)),
      // Room for the longest message and the server's own packets, after a send is due.
      buffer_(std::make_unique_for_overwrite<std::byte[]>(send_bytes + 2 * soup::packet_bytes_max)),
      next_(buffer_.get()),
      send_from_(next_) {
  worker_.start(
      "fanwire-client", [this] { run(); }, &when_done);
}

void SoupClient::run() {
  try {
    try {
      stream(find_start());
    } catch (const Finished&) {
      linger();
    }
  } catch (const Gone&) {
  } catch (const std::exception& error) {
    connection_->report(tally_.turned_away, fmt::format("cannot be served: {}", error.what()));
  }
}

Catalog::Found SoupClient::find_start() {
  soup::Place wanted = connection_->dialogue().login().place;
  for (Sequence reach = 0;;) {
    notices_seen_ = context_.notices();
    const Start tail = catalog_.tail();
    if (auto found = catalog_.find(wanted.session, wanted.number, reach)) return *found;
    if (tail.place) reject();
    if (catalog_.tail().place) continue;  // The first session has just come.
    reach = await_session(tail);
    wanted.number = std::max<std::uint64_t>(wanted.number, 1);  // All of it is new to the client.
  }
}

void SoupClient::reject() {
  connection_->report(tally_.rejected, "is rejected: the session that it names is not available");
  write(soup::login_rejected(soup::Rejection::no_such_session));
  throw Finished();
}

Sequence SoupClient::await_session(const Start& tail) {
  Reader reader(context_, "soup " + connection_->peer(), tail, Wait::descriptor);
  for (Ignore sink; !reader.place() && notices_seen_ == context_.notices();) {
    if (reader.poll(sink) == 0) idle(reader);
  }
  return reader.next_sequence();
}

void SoupClient::stream(const Catalog::Found& found) {
  place_ = *found.start.place;
  may_be_over_ = is_over(found) || found.has_notice_ahead;
  if (place_.number == found.end) {
    if (is_over(found)) leave_session(found);
    accept();
  }
  Reader reader(context_, "soup " + connection_->peer(), found.start, Wait::descriptor);
  // A poll takes about a microsecond, so the clock would be a fair share of it.
  constexpr unsigned polls_per_clock = 16;
  for (unsigned polls = 0;;) {
    const std::size_t calls = reader.poll(*this);
    if (calls != 0 && !reader.ready()) flush();
    // Until then a gap may come first, and the acceptance has to name the number after it.
    if (calls == 0 && reader.is_live()) accept();
    end_if_over(reader, calls == 0);
    if (calls == 0) {
      idle(reader);
    } else if (++polls % polls_per_clock == 0) {
      if (const Instant now = Clock::now(); now >= listen_at_) listen(now);
    }
  }
}

void SoupClient::end_if_over(const Reader& reader, bool idle) {
  const std::uint64_t notices = context_.notices();
  if (std::exchange(notices_seen_, notices) != notices) may_be_over_ = true;
  if (!in_other_session_ && !(idle && may_be_over_)) return;
  const auto found = catalog_.find(text_of(place_.session), 0, reader.next_sequence());
  may_be_over_ = found && (is_over(*found) || found->has_notice_ahead);
  if (!found || !is_over(*found)) return;
  if (place_.number < found->end) {
    if (!idle || reader.next_sequence() < found->tail) return;
    jump({place_.session, found->end});
  }
  leave_session(*found);
}

bool SoupClient::jump(const Place& place) {
  in_other_session_ = place.session != place_.session;
  if (in_other_session_) return false;
  if (accepted_ && place.number != place_.number) stop_at_hole();
  place_ = place;
  return true;
}

bool SoupClient::prepare_for(Bytes payload) {
  if (payload.size() > soup::payload_bytes_max) {
    jump({place_.session, place_.number + 1});
    return false;
  }
  accept();
  flush();
  return true;
}

void SoupClient::accept() {
  if (std::exchange(accepted_, true)) return;
  context_.add(tally_.logins);
  counted_until_ = place_.number;
  send_from_ = buffer_.get() + send_bytes;
  write(soup::login_accepted({std::string(text_of(place_.session)), place_.number}));
  flush();  // Wireshark loses its place in a connection if the segment holds more than this.
}

void SoupClient::leave_session(const Catalog::Found& found) {
  // If its end was not seen, nobody knows that the session is complete.
  if (!found.has_ended && !accepted_) reject();
  accept();
  if (found.has_ended) next_ = soup::write_packet(next_, soup::Type::end_of_session);
  throw Finished();
}

void SoupClient::stop_at_hole() {
  connection_->report(
      tally_.holes, fmt::format("is disconnected at a hole: message {} is missing", place_.number));
  throw Finished();
}

void SoupClient::write(std::string_view packet) {
  next_ = std::ranges::copy(as_bytes(packet), next_).out;
}

void SoupClient::flush() {
  Bytes rest(buffer_.get(), next_);
  if (rest.empty()) return;
  if (accepted_) {
    context_.add(tally_.messages, place_.number - std::exchange(counted_until_, place_.number));
  }
  for (;;) {
    rest = rest.subspan(connection_->send(rest));
    if (rest.empty()) break;
    wait(POLLIN | POLLOUT, -1, never);
  }
  next_ = buffer_.get();
  beat_at_ = Clock::now() + context_.options.heartbeat;
}

void SoupClient::idle(const Reader& reader) {
  if (reader.is_closing()) {
    if (accepted_) end_if_over(reader, true);  // The last notice is posted just before the closing.
    throw Finished();
  }
  if (next_ == buffer_.get()) {
    if (Clock::now() < beat_at_) return wait(POLLIN, reader.descriptor(), beat_at_);
    next_ = soup::write_packet(next_, soup::Type::server_heartbeat);
  }
  flush();
}

void SoupClient::wait(short events, int other, Instant deadline) {
  const SoupDialogue& dialogue = connection_->dialogue();
  std::array<pollfd, 2> watched{{{connection_->socket(), events, 0}, {other, POLLIN, 0}}};
  if (!dialogue.is_over()) worker_.sleep(watched, std::min(deadline, dialogue.next_deadline()));
  const Instant now = Clock::now();
  if ((watched[0].revents & ~POLLOUT) != 0 || now >= dialogue.next_deadline() || dialogue.is_over())
    listen(now);
}

void SoupClient::listen(Instant now) {
  worker_.check_stop();
  if (!connection_->listen(now)) throw Gone();
  listen_at_ = now + 10ms;
}

// Closing at once would answer the client's next heartbeat with a reset, and lose what is unsent.
void SoupClient::linger() {
  flush();
  shutdown(connection_->socket(), SHUT_WR);
  // No event says that the client has everything.
  for (Duration pause = 1ms;; pause = std::min<Duration>(2 * pause, 500ms)) {
    listen(Clock::now());
    int unacknowledged = 0;
    if (ioctl(connection_->socket(), SIOCOUTQ, &unacknowledged) != 0 || unacknowledged == 0) return;
    wait(POLLIN, -1, Clock::now() + pause);
  }
}

}  // namespace fanwire::out
