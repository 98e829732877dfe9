#include "client/own_replays.hpp"

namespace fanwire::client {

void OwnReplays::start(Reader& reader, View& view, const replay::Bounds& bounds) {
  reader.own_replay = std::make_unique<Reader::OwnReplay>(
      ring::Ring(reader.memory, reader.index), view.journal(), reader.encoded_filter(), bounds);
  wake(reader);
}

void OwnReplays::stop(Reader& reader) {
  if (reader.own_replay) std::erase(running_, &reader);
  reader.own_replay.reset();
}

void OwnReplays::wake(Reader& reader) {
  if (reader.own_replay && !std::exchange(reader.own_replay->running, true))
    running_.push_back(&reader);
}

bool OwnReplays::refill(Reader& reader) {
  Reader::OwnReplay* const own = reader.own_replay.get();
  if (own == nullptr || !own->ring_full || !own->ring.has_room(ring::notify_every)) return false;
  own->ring_full = false;
  wake(reader);
  return true;
}

void OwnReplays::step(journal::Mark tail) {
  using Outcome = replay::Publisher::Outcome;
  Reader& reader = *running_.front();
  running_.pop_front();
  Reader::OwnReplay& own = *reader.own_replay;
  replay::KeySet::Turn keys = own.publisher.begin_turn(key_set_);
  const Outcome outcome = own.publisher.step(keys, tail, base::Disk::wait);
  if (outcome == Outcome::at_tail) {
    own.ring.commit_event(ring::Kind::caught_up, tail.place, tail.sequence);
    own.publisher.rest();
    own.running = false;
  } else if (outcome == Outcome::ring_full && reader.gated) {
    own.ring_full = true;  // A pace may keep it so for hours.
    own.running = false;
  } else if (outcome != Outcome::finished) {
    running_.push_back(&reader);
  }
}

}  // namespace fanwire::client
