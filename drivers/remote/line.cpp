// What a line asks and hears. line_health.cpp decides when it goes elsewhere.
#include "remote/line.hpp"

#include "link/refusals.hpp"

#include <fmt/core.h>

namespace fanwire::remote {

using namespace std::chrono_literals;
using Cause = link::End::Cause;

namespace {

bool is_loss(const Event& event) {
  return event.kind == Event::Kind::gap && event.gap.cause != Gap::Cause::feed;
}

}  // namespace

/// Takes what one connection delivers. Nothing counts before its `subscribed`. While the peer in
/// use may hold what comes next, that waits until the connection shows that it does too.
class Line::Listener {
 public:
  Listener(Line& line, Connection& connection)
      : line_(line), connection_(connection), heeded_(&connection == line.peer_.get()) {}

  /// About a thousand small messages, which stay in the cache for their handler.
  void listen() {
    connection_.receiver.deliver(*this, 32);
    if (connection_.subscribed && !line_.peer_may_hold(line_.inbox_.reached().at.next)) begin();
  }

  void on_key(KeyId key, std::string_view text) {
    if (!begin()) return;
    const std::optional<KeyId> ours = line_.inbox_.intern(text);
    line_.keys_.set(key, ours.value_or(KeyId::keyless));
    if (ours) return;
    line_.fail({Cause::refused, std::string(describe(Status::too_many_keys))});
    heeded_ = false;
  }

  [[gnu::always_inline]] void on_message(Sequence sequence, TimeNs time, KeyId key, Bytes payload) {
    if (heeded_ || begin()) [[likely]] {
      line_.inbox_.add(sequence, time, line_.keys_[key], payload);
    } else {
      break_off();
    }
  }

  void on_notice(link::Notice&& notice) {
    if (auto* const last = std::get_if<link::End>(&notice)) {
      if (!end) end = std::move(*last);
    } else if (const auto* const progress = std::get_if<link::Progress>(&notice)) {
      if (progress->bookmark.at.next > line_.inbox_.reached().at.next) begin();
      if (heeded_) line_.inbox_.pass(progress->bookmark);
    } else if (auto* const event = std::get_if<Event>(&notice)) {
      on_event(std::move(*event));
    }
  }

  /// Then the line's state is this connection's, even if it has ended since.
  [[nodiscard]] bool adopted() const noexcept { return adopted_; }

  std::optional<link::End> end;

 private:
  void on_event(Event event) {
    if (!is_loss(event)) begin();
    if (connection_.subscribed && line_.peer_may_hold(event.gap.first)) {
      decline({Cause::behind, "it lacks history that the peer in use may hold"});
    } else if (!end && line_.declines(event)) {
      decline({Cause::history, "it holds less than the relay that named it"});
    } else if (begin()) {
      line_.on_event(connection_, std::move(event));
    } else if (event.kind == Event::Kind::subscribed && !end) {
      connection_.subscribed = std::move(event);
    }
    if (line_.narrator_.ended()) connection_.receiver.close();
  }

  /// Adopts the connection if it has said `subscribed`. Returns whether its items count.
  [[gnu::noinline]] bool begin() {
    if (connection_.subscribed) {
      heeded_ = adopted_ = true;
      line_.adopt(connection_, *std::exchange(connection_.subscribed, std::nullopt));
    }
    return heeded_;
  }

  void decline(link::End why) {
    heeded_ = false;
    connection_.subscribed.reset();
    leave(std::move(why));
  }

  [[gnu::cold]] void break_off() {
    leave({Cause::violation, "it sent a message before it had begun the subscription"});
  }

  void leave(link::End why) {
    if (!end) end = std::move(why);
    connection_.receiver.close();
  }

  Line& line_;
  Connection& connection_;
  bool heeded_;
  bool adopted_ = false;
};

Line::Line(Switchboard& its_board, std::string_view stream, const SubscribeOptions& options,
           detail::Inbox& inbox, std::vector<detail::Inbox*>& filled)
    : Party(its_board),
      inbox_(inbox),
      filled_(filled),
      request_{.stream = std::string(stream),
               .name = options.name,
               .from = options.from,
               .until = options.until,
               .speed = options.speed,
               .on_lag = options.on_lag,
               .controls = options.controls},
      narrator_(inbox),
      search_(*this, its_board, request_.stream, [this] { return make_ask(); }) {
  its_board.read_clock();
  troubled_since_ = its_board.now();
  search_.begin();
  its_board.call(*this);
}

void Line::await_start() {
  awaited_ = true;
  board().wait_for(*this, [this] { return narrator_.begun() || failure_; });
  awaited_ = false;
  if (failure_) throw_for(failure_->cause, failure_->reason);
}

link::Ask Line::make_ask() {
  // By then the history is out of reach, and a gap that says so is the best there is.
  constexpr Duration redirect_patience = 1500ms;
  link::Subscribe request = request_;
  request.keys.assign(inbox_.keys().begin(), inbox_.keys().end());
  request.prefixes.assign(inbox_.prefixes().begin(), inbox_.prefixes().end());
  request.everything = inbox_.prefixes().contains("");
  if (inbox_.reached() != Bookmark{}) request.resume = inbox_.reached();
  const bool is_out_of_reach = redirected_at_ != never &&
                               board().now() - redirected_at_ > redirect_patience &&
                               !search_.has_answer();
  if (board().settings().options.stay || is_out_of_reach)
    request.no_redirect_before = link::sequence_max;
  return request;
}

void Line::note_redirect(const link::End& end) {
  if (end.holds_from != 0) relay_holds_from_ = std::min(relay_holds_from_, end.holds_from);
}

bool Line::declines(const Event& event) {
  const bool is_starting = inbox_.reached().at.next == 0;
  const bool is_gap = event.kind == Event::Kind::gap;
  const bool starts_late = event.kind == Event::Kind::subscribed
                               ? request_.from.kind == Position::Kind::earliest
                               : is_gap && request_.from.kind == Position::Kind::source;
  // A snapshot also wants what the relay has from before its hole.
  const Sequence slack = request_.from.kind == Position::Kind::snapshot ? 1 : 0;
  const bool loses_more = is_loss(event)
                              ? event.gap.first < relay_holds_from_ &&
                                    event.gap.first + event.gap.count + slack > relay_holds_from_
                              : is_starting && starts_late && event.sequence > relay_holds_from_;
  if (loses_more)
    request_.no_redirect_before = std::exchange(relay_holds_from_, link::sequence_max);
  return loses_more;
}

// The next connection must be able to ask for them all at once.
void Line::check_key_limits() const {
  const std::size_t count = inbox_.keys().size() + inbox_.prefixes().size();
  constexpr std::size_t length_bytes = 2;
  std::size_t bytes = 0;
  if (count * (key_bytes_max + length_bytes) > link::ask_bytes_max) {
    for (const auto* names : {&inbox_.keys(), &inbox_.prefixes()}) {
      for (const std::string& text : *names) bytes += text.size() + length_bytes;
    }
  }
  if (count <= link::ask_keys_max && bytes <= link::ask_bytes_max) return;
  throw Error(
      fmt::format("a remote subscription can have {} keys and prefixes, with {} MiB of text, and "
                  "this would have more",
                  link::ask_keys_max, link::ask_bytes_max >> 20));
}

void Line::change(const Changes& keys, const Changes& prefixes) {
  check_key_limits();
  std::vector<link::KeyChange> asks;
  // Additions first, so that a key that moves from a prefix to a name of its own is never missed.
  for (const bool add : {true, false}) {
    for (const Changes* changes : {&keys, &prefixes}) {
      link::KeyChange ask{add, changes == &prefixes};
      for (const auto& [text, wanted] : *changes) {
        if (wanted == add) ask.texts.push_back(text);
      }
      if (!ask.texts.empty()) asks.push_back(std::move(ask));
    }
  }
  const auto send_on = [&](Connection& connection) {
    for (const link::KeyChange& ask : asks) connection.receiver.change_keys(ask);
    connection.changes.push_back(static_cast<unsigned>(asks.size()));
  };
  if (peer_) send_on(*peer_);
  for (const auto& attempt : search_.attempts()) send_on(*attempt);
  ++changes_untold_;
  board().call(*this);
}

void Line::set_paused(bool paused) {
  paused_ = paused;
  board().call(*this);
}

std::string Line::address() const { return peer_ ? port::to_string(peer_->receiver.peer()) : ""; }

bool Line::turn(Instant now) {
  if (paused_ || !inbox_.empty() || narrator_.ended() || failure_) return false;
  if (peer_ && !(moving_ && !search_.attempts().empty())) hear_peer(now);
  if (search_.active()) [[unlikely]] {
    hear_attempts(now);
  }
  if (peer_ && !narrator_.ended()) watch_peer(now);
  if (search_.active() && !narrator_.ended()) [[unlikely]] {
    search_.advance();
    judge(now);
  }
  if (narrator_.ended()) [[unlikely]] {
    search_.cancel();
    peer_.reset();
  }
  if (inbox_.empty()) return false;
  filled_.push_back(&inbox_);
  return inbox_.has_news();
}

void Line::hear_peer(Instant now) {
  if (!peer_->receiver.ready()) return;
  if (narrator_.lost() && now < doubt_at() && !was_cut_off_) narrator_.tell_back();
  const Point before = inbox_.reached().at;
  Listener listener(*this, *peer_);
  listener.listen();
  if (inbox_.has_news() && (search_.active() || redirected_at_ != never)) [[unlikely]] {
    search_.cancel();
    moving_ = false;
    if (inbox_.reached().at != before) redirected_at_ = never;
  }
  if (listener.end) [[unlikely]] {
    on_end(std::exchange(peer_, nullptr)->receiver.peer(), std::move(*listener.end), now);
  }
}

void Line::hear_attempts(Instant now) {
  for (std::unique_ptr<Connection>& attempt : search_.attempts()) {
    Listener listener(*this, *attempt);
    listener.listen();
    const port::Endpoint peer = attempt->receiver.peer();
    if (listener.adopted()) {
      peer_ = std::move(attempt);
      search_.cancel();
      if (!listener.end) return;
      peer_.reset();
      return on_end(peer, std::move(*listener.end), now);
    }
    if (!listener.end) continue;
    attempt.reset();
    note_redirect(*listener.end);
    if (listener.end->cause == Cause::history &&
        (redirected_at_ == never || !search_.has_ended(peer)))
      redirected_at_ = now;
    search_.note_end(peer, std::move(*listener.end));
  }
}

void Line::adopt(Connection& connection, Event subscribed) {
  constexpr unsigned returns_max = 5;
  const std::string now_at = port::to_string(connection.receiver.peer());
  const Log& log = board().settings().options.log;
  if (log && narrator_.begun() && now_at != last_peer_) {
    log(fmt::format("'{}' now comes from {} ({})", request_.stream, now_at, left_because_));
  }
  last_peer_ = now_at;
  adopted_at_ = board().now();
  keys_ = {};
  moving_ = false;
  move_delay_ = next_move_at_ = {};
  causes_told_.clear();
  const bool was_sent_here =
      redirected_at_ != never && search_.was_suggested(connection.receiver.peer());
  returns_left_ = was_sent_here ? returns_max : 0;

  narrator_.begin_connection(std::move(subscribed));
  // The next peer may be cut off too, which only its first heartbeat tells.
  if (!was_cut_off_) {
    troubled_since_ = never;
    narrator_.tell_back();
  }
  if (changes_untold_ > connection.changes.size()) narrator_.tell(Event::Kind::changed);
  changes_untold_ = connection.changes.size();
}

void Line::on_event(Connection& connection, Event event) {
  if (event.kind == Event::Kind::changed) {
    std::vector<unsigned>& changes = connection.changes;
    if (changes.empty() || --changes.front() != 0) return;
    changes.erase(changes.begin());
    --changes_untold_;
  }
  if (event.kind == Event::Kind::caught_up) redirected_at_ = never;
  narrator_.pass_on(std::move(event));
}

void Line::fail(link::End end) {
  if (awaited_ && !narrator_.begun()) {
    failure_ = std::move(end);
  } else {
    narrator_.tell(Event::Kind::failed, std::move(end.reason), refusal_of(end.cause));
  }
}

}  // namespace fanwire::remote
