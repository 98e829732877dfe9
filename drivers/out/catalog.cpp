#include "out/catalog.hpp"

#include <algorithm>

#include "feed/wire_session.hpp"

namespace fanwire::out {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t sessions_max = 4096;
/// Older numbers are found by a seek in the journal.
constexpr std::size_t runs_max = 4096;

/// The latest source of the stream's feeds, with its next number. It has no name if there is none,
/// or if its number is unknown, as on a relay that began late and has had no message.
std::pair<std::string, std::uint64_t> latest_source(const Context& context) {
  const Stream& stream = context.stream;
  const Recovered& recovered = stream.recovered();
  std::string name(feed::notes::find(recovered.notes, feed::notes::source));
  std::uint64_t next = 0;
  if (context.has_sources && stream.last_sequence() != 0) {
    SourceNumbers numbers(stream.name(), context.options.dir);
    const SourceNumber last = numbers.of(stream.last_sequence());
    if (!last.source.empty() || !context.options.has_feed) {
      name = last.source;
      next = last.number + 1;
    }
  }
  // That counts a gap at the end too.
  if (const auto known = recovered.sources.find(name); known != recovered.sources.end())
    next = std::max(next, known->second);
  return {next == 0 ? "" : name, next};
}

}  // namespace

Start find_tail(const Context& context) {
  const Sequence tail = context.stream.last_sequence() + 1;
  Start start{Position::sequence(tail), Place{context.own_session, tail}};
  const auto [source, next] = latest_source(context);
  if (const auto session = feed::wire_session(source)) start.place = {*session, next};
  if (source.empty() && context.options.has_feed) start.place.reset();
  return start;
}

Catalog::Catalog(Context& context)
    : context_(context), reader_(context, "output sessions", find_tail(context), Wait::spin) {
  const feed::notes::Notes& notes = context.stream.recovered().notes;
  for (const auto& [source, next] : context.stream.recovered().sources) {
    // Publishers are sources too.
    const bool is_feeds = notes.contains(std::string(feed::notes::session).append(source));
    const auto name = feed::wire_session(source);
    if (is_feeds && name) enter({*name, source, next, feed::session_end(notes, source) == next});
  }
  if (const auto place = reader_.place()) {
    run_.first = *place;
    enter({place->session, latest_source(context).first, place->number});
  }
  // Until it is live, an empty poll does not mean that there is no more.
  for (const Instant until = Clock::now() + 5s; !reader_.is_live() && Clock::now() < until;) {
    if (reader_.poll(*this) == 0) std::this_thread::yield();
  }
}

void Catalog::enter(Session session) {
  std::erase_if(sessions_, [&](const Session& other) { return other.name == session.name; });
  if (sessions_.size() == sessions_max) sessions_.pop_front();
  sessions_.push_back(std::move(session));
}

void Catalog::close_run() {
  if (run_.count != 0) {
    if (runs_.size() == runs_max) runs_.pop_front();
    runs_.push_back(run_);
  }
  run_ = {{run_.first.session, run_.first.number + run_.count}};
}

void Catalog::begin_run(Sequence sequence) {
  close_run();
  run_.sequence = sequence;
}

bool Catalog::jump(const Place& place) {
  close_run();
  if (run_.first.number == 0 || place.session != run_.first.session) {
    if (run_.first.number != 0) sessions_.back().end = run_.first.number;
    const auto known = std::ranges::find(sessions_, place.session, &Session::name);
    const bool is_own = place.session == context_.own_session;
    const std::uint64_t first = known != sessions_.end() ? known->first : is_own ? 0 : place.number;
    enter({place.session, reader_.source(), place.number, false, first});
  }
  sessions_.back().first = std::min(sessions_.back().first, place.number);
  run_.first = place;
  return true;
}

void Catalog::catch_up(Sequence reach) {
  // A poll also comes up empty at a segment's end, and for some microseconds in a flood.
  constexpr Duration second_look = 5us;
  constexpr std::size_t calls_when_behind = 256;
  bool looked_again = false;
  for (const Instant until = Clock::now() + 200ms; Clock::now() < until;) {
    const std::size_t calls = reader_.poll(*this);
    if (calls >= calls_when_behind) {
      looked_again = false;
      run_.count += reader_.skip_backlog();
    }
    if (calls == 0 && !reader_.is_live()) std::this_thread::sleep_for(50us);
    if (calls != 0 || !reader_.is_live() || reader_.next_sequence() < reach) continue;
    if (std::exchange(looked_again, true) || !reader_.ready(second_look)) return;
  }
}

Instant Catalog::tend(Instant now) {
  const std::scoped_lock lock(mutex_);
  if (now < tend_at_) return tend_at_;
  const Sequence before = reader_.next_sequence();
  catch_up(0);
  return tend_at_ = now + (reader_.next_sequence() == before ? 1000ms : 100ms);
}

Start Catalog::tail() {
  const std::scoped_lock lock(mutex_);
  return {Position::sequence(reader_.next_sequence()), reader_.place()};
}

Position Catalog::position_of(const Session& session, std::uint64_t number) const {
  if (session.name == context_.own_session) return Position::sequence(number);
  const auto holds = [&](const Run& run) {
    return number - run.first.number < run.count && run.first.session == session.name;
  };
  const auto earlier = std::find_if(runs_.rbegin(), runs_.rend(), holds);
  const Run* const run = holds(run_) ? &run_ : earlier != runs_.rend() ? &*earlier : nullptr;
  return run != nullptr ? Position::sequence(run->sequence + (number - run->first.number))
                        : Position::source(session.source, number);
}

std::optional<Catalog::Found> Catalog::find(std::string_view name, std::uint64_t number,
                                            Sequence reach) {
  const std::scoped_lock lock(mutex_);
  catch_up(reach);
  const std::optional<Place> current = reader_.place();
  if (name.empty() && !current) return std::nullopt;
  const auto session = std::find_if(sessions_.rbegin(), sessions_.rend(), [&](const Session& each) {
    return name.empty() || text_of(each.name) == name;
  });
  if (session == sessions_.rend()) return std::nullopt;

  const bool is_current = current && current->session == session->name;
  const std::uint64_t end = is_current ? current->number : session->end;
  const Sequence tail = reader_.next_sequence();
  // A seek would wait for ever in a session that only heartbeats have named.
  number = number == 0 ? end : std::max(number, session->first);
  const bool at_end = number >= end;
  return Found{{at_end ? Position::sequence(tail) : position_of(*session, number),
                Place{session->name, at_end ? end : number}},
               end,
               is_current ? reader_.has_ended() : session->has_ended,
               is_current,
               !reader_.has_heeded_all(),
               tail};
}

}  // namespace fanwire::out
