#include "out/reader.hpp"

#include "feed/wire_session.hpp"

namespace fanwire::out {

Reader::Reader(Context& context, std::string name, const Start& start, Wait wait)
    : context_(context),
      options_{.from = start.position, .name = std::move(name), .dir = context.options.dir},
      wait_(wait),
      subscriber_(context.stream.name(), options_, wait),
      source_session_(context.own_session),
      next_(start.position.kind == Position::Kind::sequence ? start.position.value : 0),
      place_(start.place) {
  run_first_ = next_;
  if (context.has_sources) numbers_.emplace(context.stream.name(), context.options.dir);
}

void Reader::subscribe_from(Sequence sequence) {
  if (sequence != 0) options_.from = Position::sequence(sequence);
  live_ = false;
  subscriber_ = Subscriber(context_.stream.name(), options_, wait_);
}

std::uint64_t Reader::skip_backlog() {
  // Reading this many takes about as long as subscribing again.
  constexpr std::uint64_t skip_min = 100'000;
  // The last one is read, so that a gap after it is seen.
  const Sequence last = context_.stream.readable_sequence();
  const bool in_a_row = numbered_ && (!numbers_ || run_goes_on());
  if (!in_a_row || last < next_ + skip_min || has_notice_by(last)) return 0;
  subscribe_from(last);
  return last - std::exchange(next_, last);
}

std::optional<Place> Reader::place() const noexcept {
  if (!numbered_) return place_;
  return Place{place_->session, place_->number + (next_ - run_first_)};
}

std::uint64_t Reader::left_out() const noexcept {
  return left_out_ + (numbered_ ? 0 : next_ - run_first_);
}

bool Reader::has_ended() const noexcept {
  return ended_at_ != 0 && (numbered_ ? next_ : numbered_until_) <= ended_at_;
}

bool Reader::has_notice_by(Sequence sequence) {
  return notices_heeded_ != context_.notices() &&
         context_.notice(notices_heeded_).sequence <= sequence;
}

bool Reader::is_closing() const noexcept {
  const Sequence end = context_.closing_at;
  return end != 0 && next_ >= end;
}

void Reader::leave_run() noexcept {
  place_ = place();
  left_out_ = left_out();
  if (numbered_) numbered_until_ = next_;
  numbered_ = run_has_source_ = false;
  run_first_ = next_;
  run_end_ = 0;
}

void Reader::set_source(std::string_view source) {
  if (source == source_) return;
  source_ = source;
  source_session_ = feed::wire_session(source).value_or(context_.own_session);
}

bool Reader::move_to(const Place& place) {
  if (place_ && place_->session != place.session) {
    left_ended_session_ = has_ended();
    ended_at_ = 0;
  }
  return std::exchange(place_, place) != place;
}

bool Reader::heed(const Notice& notice) {
  ++notices_heeded_;
  if (notice.source.empty()) {
    if (place_) ended_at_ = notice.sequence;
    return false;
  }
  leave_run();
  if (numbered_until_ > notice.sequence) return false;  // Its messages have told it already.
  set_source(notice.source);
  return !(place_ && place_->session == source_session_) &&
         move_to({source_session_, notice.number});
}

bool Reader::enter_run(Sequence sequence) {
  leave_run();
  run_first_ = next_ = sequence;
  run_end_ = looked_up_end_ = unbounded;
  Place place{context_.own_session, sequence};
  if (numbers_) {
    const SourceNumber found = numbers_->of(sequence);
    run_end_ = looked_up_end_ = sequence + found.run;
    run_has_source_ = !found.source.empty();
    if (run_has_source_) {
      set_source(found.source);
      if (source_session_ != context_.own_session) place = {source_session_, found.number};
    } else if (context_.options.has_feed && !(place_ && place_->session == place.session)) {
      if (!context_.has_left_out.exchange(true)) {
        context_.log(
            "the outputs leave out publishers' messages: the feed has no numbers for them");
      }
      return false;
    }
  }
  const bool jumped = move_to(place);
  numbered_ = true;
  return jumped;
}

bool Reader::pass(const Event& event) {
  if (event.kind == Event::Kind::failed) throw Error(event.reason);
  if (event.kind == Event::Kind::caught_up) live_ = true;
  if (event.kind != Event::Kind::gap) return false;

  leave_run();
  const Gap& gap = event.gap;
  const bool in_sequences = gap.cause != Gap::Cause::feed;
  const std::uint64_t end = gap.first + gap.count;
  run_first_ = next_ = std::max({next_, event.sequence, in_sequences ? end : 0});
  if (!place_ || in_sequences != (place_->session == context_.own_session)) return false;
  // A gap does not name its session, and may be the start of the next. Any that is passed over
  // here shows in the number of the next message.
  if (end <= place_->number || (!in_sequences && gap.first != place_->number)) return false;
  place_->number = end;
  return true;
}

}  // namespace fanwire::out
