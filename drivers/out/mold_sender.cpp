#include "out/mold_sender.hpp"

#include <fmt/core.h>

namespace fanwire::out {

MoldSender::MoldSender(Context& context, const Start& start)
    : context_(context),
      packets_(context.stream.counter("mold_out_packets")),
      messages_(context.stream.counter("mold_out_messages")),
      too_large_(context.stream.counter("mold_out_too_large")),
      left_out_(context.stream.counter("mold_out_left_out")),
      reader_(context, "mold " + to_string(context.options.mold->destination), start,
              context.options.idle == Idle::spin ? Wait::spin : Wait::descriptor),
      conduit_(*context.options.mold->port, context.options.ports_are_polled, false, worker_,
               context.stream.counter("mold_out_unsent")),
      downstream_(*this, packet_limit(context.options), context.options.heartbeat, start.place) {
  context.keep_running(worker_, "fanwire-mold", [this] { return turn(); });
}

void MoldSender::push(std::size_t size, std::uint16_t messages) {
  packets_.add();
  messages_.add(messages);
  conduit_.push(size, context_.options.mold->destination);
}

void MoldSender::refuse(const Place& place, std::size_t size) {
  too_large_.add();
  context_.log(fmt::format("message {} has {} bytes, too many for MoldUDP64, and leaves a hole",
                           place.number, size));
}

bool MoldSender::turn() {
  // A flood of messages that are left out must not hold back a packet that they will never fill.
  const std::uint64_t left_out = reader_.left_out();
  const std::size_t calls = reader_.poll(downstream_);
  if (calls != 0 && reader_.left_out() == left_out && reader_.ready()) return true;

  downstream_.on_pause(Clock::now(), reader_.has_ended());
  conduit_.flush();
  left_out_.set(reader_.left_out());
  // In this order, as the last notice is posted before the closing.
  const bool closing = reader_.is_closing();
  if (reader_.has_notice()) return true;
  if (closing && !reader_.ready()) {
    conduit_.drain();
    return false;
  }
  // While it spins, the sequencer has nobody to wake.
  constexpr std::chrono::microseconds spin(20);
  if (calls != 0 || context_.options.idle == Idle::spin) {
    static_cast<void>(reader_.ready(spin));
  } else if (!closing) {
    pollfd watched{reader_.descriptor(), POLLIN, 0};
    worker_.sleep({&watched, 1}, downstream_.next_deadline());
  }
  return true;
}

}  // namespace fanwire::out
