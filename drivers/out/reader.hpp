// A subscription to everything, as sessions and numbers.
#pragma once

#include <limits>

#include "fanwire/sources.hpp"
#include "fanwire/subscriber.hpp"
#include "out/context.hpp"
#include "out/packing.hpp"

namespace fanwire::out {

/// Where an output stands.
struct Place {
  SessionName session = {};
  std::uint64_t number = 0;  ///< Of the next message.

  bool operator==(const Place&) const = default;
};

/// Where a reader begins.
struct Start {
  Position position;
  std::optional<Place> place;  ///< Empty while a feed has yet to name its session.
};

/// A feed's message has the feed's session and number, and an ITCH file's has its sequence in the
/// stream's own session. So has a publisher's, unless it would interrupt a running feed's session,
/// in which it can have no number: then it is left out.
///
/// A sink has two calls:
/// - `bool jump(const Place&)`: a hole or another session has moved the place. False skips the
///   messages up to the next jump.
/// - `void take(const Message&)`: the message at the place, which moves on by one.
///
/// One that reads from the outputs' start may also have `void end()`, and then the reader heeds
/// notices. It is called before the jump from a session that has ended. One that Packs is
/// given most messages that way instead.
class Reader {
 public:
  /// Throws Error.
  Reader(Context& context, std::string name, const Start& start, Wait wait);

  /// As Poller::poll. After an Error it subscribes again, from where it had come to.
  template <class Sink>
  std::size_t poll(Sink& sink) {
    if (interrupted_ || subscriber_.ended()) [[unlikely]] {
      subscribe_from(next_);
    }
    run_end_ = std::min(run_end_, looked_up_end_);
    std::size_t calls = 0;
    interrupted_ = true;
    subscriber_.poll_deliveries([&](std::span<const detail::Delivery> deliveries) {
      for (const detail::Delivery& delivery : deliveries) {
        calls += delivery.count;
        if (delivery.event == nullptr) {
          give(sink, delivery);
        } else if (pass(*delivery.event)) {
          jump(sink);
        }
      }
    });
    interrupted_ = false;
    // Not sooner, as a gap that ends the present session may stand at the notice's sequence.
    return calls == 0 && live_ ? heed_notices(sink, next_) : calls;
  }

  /// Passes over a long backlog without reading it, if that is all numbered in a row with the last
  /// message taken. Returns how many messages that was.
  std::uint64_t skip_backlog();

  /// Whether there is something to poll, or comes to be within that time.
  [[nodiscard]] bool ready(Duration within = {}) { return subscriber_.wait(within); }
  /// As Poller::descriptor.
  [[nodiscard]] int descriptor() const { return subscriber_.descriptor(); }

  [[nodiscard]] std::optional<Place> place() const noexcept;
  /// The source of the latest message that had a number.
  [[nodiscard]] const std::string& source() const noexcept { return source_; }
  [[nodiscard]] Sequence next_sequence() const noexcept { return next_; }
  /// It has been through the history.
  [[nodiscard]] bool is_live() const noexcept { return live_; }
  /// It has heeded the end of its session, and no message of it has come since.
  [[nodiscard]] bool has_ended() const noexcept;
  /// The next empty poll will heed a notice.
  [[nodiscard]] bool has_notice() { return has_notice_by(next_); }
  [[nodiscard]] bool has_heeded_all() const noexcept {
    return notices_heeded_ == context_.notices();
  }
  /// It has come to Context::closing_at.
  [[nodiscard]] bool is_closing() const noexcept;
  /// Publishers' messages that had no place.
  [[nodiscard]] std::uint64_t left_out() const noexcept;

 private:
  static constexpr std::uint32_t long_run = 256;
  static constexpr Sequence unbounded = std::numeric_limits<Sequence>::max();

  /// Whether all that can be read belongs to the present run.
  [[nodiscard]] bool run_goes_on() const noexcept {
    return run_has_source_ && context_.stream.renumbered_at() <= run_first_;
  }

  template <class Sink>
  void give(Sink& sink, const detail::Delivery& delivery) {
    for (std::uint32_t item = 0; item < delivery.count;) {
      const Message message = delivery.message(item++, 0);
      if (message.sequence >= run_end_) [[unlikely]] {
        heed_notices(sink, message.sequence);
        if (run_goes_on()) {
          run_end_ = unbounded;  // For this poll, all of whose messages are found already.
        } else if (enter_run(message.sequence)) {
          jump(sink);
        }
        taking_ = sink_wants_ && numbered_;
      }
      next_ = message.sequence + 1;
      if (!taking_) continue;
      sink.take(message);
      if constexpr (Packs<Sink>) {
        const std::uint64_t most = std::min<std::uint64_t>(delivery.count - item, run_end_ - next_);
        const std::uint32_t count =
            pack(sink, delivery.base, {delivery.offsets + item, most}, delivery.count >= long_run);
        item += count;
        next_ += count;
      }
    }
  }

  template <class Sink>
  void jump(Sink& sink) {
    if constexpr (requires { sink.end(); }) {
      if (std::exchange(left_ended_session_, false)) sink.end();
    }
    sink_wants_ = sink.jump(*place_);
  }

  /// Those up to `sequence`. Returns how many there were.
  template <class Sink>
  std::size_t heed_notices(Sink& sink, Sequence sequence) {
    std::size_t count = 0;
    if constexpr (requires { sink.end(); }) {
      for (; has_notice_by(sequence); ++count) {
        if (heed(context_.notice(notices_heeded_))) jump(sink);
      }
    }
    return count;
  }
  [[nodiscard]] bool has_notice_by(Sequence sequence);

  // These return true if the place has jumped.
  bool heed(const Notice& notice);
  bool move_to(const Place& place);
  bool enter_run(Sequence sequence);
  bool pass(const Event& event);

  void leave_run() noexcept;
  void set_source(std::string_view source);
  void subscribe_from(Sequence sequence);

  Context& context_;
  SubscribeOptions options_;
  Wait wait_;
  Subscriber subscriber_;
  std::optional<SourceNumbers> numbers_;
  std::string source_;
  SessionName source_session_;

  // A run is messages that are all numbered in a row, or all left out.
  Sequence run_first_ = 0;
  Sequence run_end_ = 0;  // 0 between runs.
  Sequence looked_up_end_ = 0;
  Sequence next_ = 0;
  std::optional<Place> place_;  // At `run_first_`.
  bool numbered_ = false;
  bool run_has_source_ = false;
  bool sink_wants_ = true;
  bool taking_ = false;
  bool live_ = false;
  bool interrupted_ = false;  // The last poll threw.
  bool left_ended_session_ = false;
  std::uint64_t notices_heeded_ = 0;
  Sequence ended_at_ = 0;        // 0 unless the session has ended.
  Sequence numbered_until_ = 0;  // Just after the last numbered message of earlier runs.
  std::uint64_t left_out_ = 0;   // In earlier runs.
};

}  // namespace fanwire::out
