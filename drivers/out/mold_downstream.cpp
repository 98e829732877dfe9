#include "out/mold_downstream.hpp"

namespace fanwire::out {

namespace mold = feed::mold;

bool MoldDownstream::jump(const Place& place) {
  close_packet();
  if (place_ && place_->session != place.session) has_told_end_ = false;
  place_ = place;
  // If no message follows, a heartbeat shows the hole at once.
  has_sent_ = false;
  beat_at_ = {};
  return true;
}

bool MoldDownstream::open_packet(std::size_t payload_bytes) {
  close_packet();
  if (mold::header_bytes + feed::length_bytes + payload_bytes > packet_bytes_max_) {
    sink_.refuse(*place_, payload_bytes);
    jump({place_->session, place_->number + 1});
    return false;
  }
  packet_ = sink_.slot();
  next_ = packet_ + mold::header_bytes;
  end_ = packet_ + packet_bytes_max_;
  return true;
}

void MoldDownstream::close_packet() {
  if (count_ == 0) return;
  mold::write_header(packet_, {place_->session, place_->number, count_});
  const auto size = static_cast<std::size_t>(next_ - packet_);
  place_->number += count_;
  next_ = end_ = nullptr;
  has_sent_ = true;
  has_told_end_ = false;
  sink_.push(size, std::exchange(count_, 0));
}

void MoldDownstream::send_header(std::uint16_t count) {
  mold::write_header(sink_.slot(), {place_->session, place_->number, count});
  has_sent_ = true;
  sink_.push(mold::header_bytes, 0);
}

void MoldDownstream::end() {
  close_packet();
  if (has_told_end_) return;
  for (int repeat = 0; repeat < end_repeats; ++repeat) send_header(mold::end_of_session);
  has_told_end_ = true;
}

void MoldDownstream::on_pause(Instant now, bool ended) {
  if (!place_) return;
  close_packet();
  if (ended) end();
  if (!has_sent_ && now >= beat_at_) send_header(ended ? mold::end_of_session : 0);
  if (std::exchange(has_sent_, false)) beat_at_ = now + heartbeat_;
}

}  // namespace fanwire::out
