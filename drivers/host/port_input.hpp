// Joins a port to a feed handler, on the sequencer's thread.
#pragma once

#include <array>

#include "feed/feed_inputs.hpp"

namespace fanwire::host {

/// Adds a port's counters to the stream's `port_frames` and so on, which its ports share.
class PortTally {
 public:
  PortTally(port::Port& port, Stream& stream);
  void update();

 private:
  struct Entry {
    std::uint64_t port::PortCounters::*field;
    Counter& total;
  };

  port::Port& port_;
  port::PortCounters added_;
  std::array<Entry, 7> entries_;
};

/// One of a feed's inputs, with its port's counters in the stream's `stat`.
template <class Base>
class Counted final : public Base {
 public:
  template <class... Rest>
  Counted(port::Port& port, feed::FeedHandler& handler, Stream& stream, Rest... rest)
      : Base(port, handler, rest...), tally_(port, stream) {}

  std::size_t poll() override {
    const std::size_t work = Base::poll();
    // A shorter loop sees a frame sooner, so the chore is left out of most turns.
    constexpr std::uint32_t polls_per_chore = 128;
    if (++polls_ % polls_per_chore == 0) [[unlikely]] {
      tally_.update();
    }
    return work;
  }

  [[nodiscard]] Input::Wakeup wakeup() override {
    tally_.update();
    return Base::wakeup();
  }

 private:
  PortTally tally_;
  std::uint32_t polls_ = 0;
};

using PortInput = Counted<feed::LineInput>;

/// Inputs for all of a feed's lines. Those that share a device's queue share one, and its poll.
[[nodiscard]] std::vector<std::unique_ptr<Input>> line_inputs(
    std::span<const std::unique_ptr<port::Port>> lines, feed::FeedHandler& handler, Stream& stream);

}  // namespace fanwire::host
