// What the threads of one stream's outputs share.
#pragma once

#include <atomic>
#include <mutex>

#include "feed/mold.hpp"
#include "feed/tally.hpp"
#include "out/options.hpp"
#include "out/worker.hpp"

namespace fanwire::out {

using feed::mold::SessionName;

/// A name without its padding, as SoupBinTCP has it.
[[nodiscard]] inline std::string_view text_of(const SessionName& name) noexcept {
  return feed::trimmed({name.data(), name.size()});
}

/// The name of the session that numbers messages by their sequences in this epoch.
[[nodiscard]] SessionName session_of(const Epoch& epoch);

class Context {
 public:
  Context(Stream& hosted, OutputOptions given);

  /// Any thread may. Past a burst, only a line a second is written.
  void log(const std::string& line);
  /// For a counter that several threads add to.
  void add(Counter& counter, std::uint64_t amount = 1);

  /// Runs `turn` on the worker's thread until it returns false. An error is logged, and the next
  /// turn comes a second later.
  void keep_running(Worker& worker, const char* name, std::function<bool()> turn);

  Stream& stream;  ///< Only for its thread-safe calls.
  const OutputOptions options;
  const SessionName own_session;
  /// Some message is or may be a feed's, so each one's source has to be looked up.
  const bool has_sources;

  /// The session was over just before this sequence. 0 if none has been.
  std::atomic<Sequence> ended_at{0};
  /// The engine is stopping, and nothing comes from this sequence on. 0 until then.
  std::atomic<Sequence> closing_at{0};

 private:
  std::mutex mutex_;
  feed::ThrottledLog log_{options.log};
};

}  // namespace fanwire::out
