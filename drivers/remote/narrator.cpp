#include "remote/narrator.hpp"

namespace fanwire::remote {

using Kind = Event::Kind;

void Narrator::add(Event event) {
  if (ended_) return;
  ended_ = event.kind == Kind::end || event.kind == Kind::failed;
  inbox_.add(std::move(event));
}

void Narrator::tell(Kind kind, std::string reason, std::optional<BookmarkRefused::Cause> refused) {
  add({.kind = kind,
       .sequence = inbox_.reached().at.next,
       .reason = std::move(reason),
       .refused = refused});
}

void Narrator::begin_connection(Event event) {
  live_ = false;
  if (!std::exchange(begun_, true)) return add(std::move(event));
  inbox_.pass(event.bookmark);
  // If this peer is stalled too, it says so next.
  if (std::exchange(stalled_, false)) tell(Kind::resumed);
}

void Narrator::pass_on(Event event) {
  switch (event.kind) {
    case Kind::caught_up:
      live_ = true;
      if (lost_ || std::exchange(told_caught_up_, true)) return inbox_.pass(event.bookmark);
      break;
    case Kind::stalled:
    case Kind::resumed:
      stalled_ = event.kind == Kind::stalled;
      break;
    case Kind::subscribed:
    case Kind::engine_lost:  // A peer whose engine goes ends the connection.
    case Kind::engine_back:
      return inbox_.pass(event.bookmark);
    default:
      break;
  }
  add(std::move(event));
}

void Narrator::tell_lost(std::string reason) {
  lost_ = true;
  tell(Kind::engine_lost, std::move(reason));
}

void Narrator::tell_back() {
  if (!std::exchange(lost_, false)) return;
  tell(Kind::engine_back);
  told_caught_up_ = live_;
  if (live_) tell(Kind::caught_up);
}

}  // namespace fanwire::remote
