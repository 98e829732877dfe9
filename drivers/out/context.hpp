// What the threads of one stream's outputs share.
#pragma once

#include <atomic>
#include <deque>
#include <mutex>

#include "base/throttled_log.hpp"
#include "feed/mold.hpp"
#include "out/clock.hpp"
#include "out/options.hpp"
#include "port/worker.hpp"

namespace fanwire::out {

using feed::mold::SessionName;
using port::Bell;
using port::Worker;

/// A name without its padding, as SoupBinTCP has it.
[[nodiscard]] inline std::string_view text_of(const SessionName& name) noexcept {
  return feed::trimmed({name.data(), name.size()});
}

/// The name of the session that numbers messages by their sequences in this epoch.
[[nodiscard]] SessionName session_of(const Epoch& epoch);

/// What the journal does not tell a subscriber: that a session has begun, or has ended.
struct Notice {
  Sequence sequence = 0;    ///< It stands just before this message.
  std::string source = {};  ///< Of the session that begins. Empty if the present one ends.
  std::uint64_t number = 0;
};

class Context {
 public:
  Context(Stream& hosted, OutputOptions given);

  /// Any thread may. Past a burst, only a line a second is written.
  void log(const std::string& line);
  /// For a counter that several threads add to.
  void add(Counter& counter, std::uint64_t amount = 1);

  /// For the sequencer's thread.
  void post(Notice notice);
  /// How many there have been.
  [[nodiscard]] std::uint64_t notices() const noexcept { return notices_; }
  /// The oldest that is kept from `index` on, to which it moves `index`. There must be one.
  [[nodiscard]] Notice notice(std::uint64_t& index);

  /// Runs `turn` on the worker's thread until it returns false. An error is logged, and the next
  /// turn comes a second later.
  void keep_running(Worker& worker, const char* name, std::function<bool()> turn);

  Stream& stream;  ///< Only for its thread-safe calls.
  const OutputOptions options;
  const SessionName own_session;
  /// Some message is or may be a feed's, so each one's source has to be looked up.
  const bool has_sources;

  std::atomic<bool> has_left_out{false};
  /// The engine is stopping, and nothing comes from this sequence on. 0 until then.
  std::atomic<Sequence> closing_at{0};

 private:
  std::mutex mutex_;
  base::ThrottledLog log_{options.log};
  std::mutex notices_mutex_;  // Its own, so that the sequencer never waits for the log.
  std::deque<Notice> latest_notices_;
  std::atomic<std::uint64_t> notices_{0};
};

}  // namespace fanwire::out
