// The sessions of a stream, how far each has come, and where their numbers are in the journal.
#pragma once

#include <deque>

#include "out/reader.hpp"

namespace fanwire::out {

/// It reads the stream only when asked, so the sequencer never has to wake it. Thread-safe.
class Catalog {
 public:
  struct Found {
    Start start;        ///< Has a place.
    std::uint64_t end;  ///< The number that the session's next message would have.
    bool has_ended;
    bool is_current;        ///< No other has followed it.
    bool has_notice_ahead;  ///< Which may end it.
    Sequence tail;          ///< The sequence up to which this holds.
  };

  /// Make it on the sequencer's thread. Throws Error.
  explicit Catalog(Context& context);

  /// The end of the stream, as far as the catalog has read.
  [[nodiscard]] Start tail();

  /// An empty name means the current session. A number of 0, or beyond the session's end, means its
  /// end. The answer takes in the stream at least up to `reach`. Empty if there is no such session.
  [[nodiscard]] std::optional<Found> find(std::string_view name, std::uint64_t number,
                                          Sequence reach = 0);

  /// Keeps up with the stream, so that `find` is quick. Returns when to call it again.
  [[nodiscard]] Instant tend(Instant now);

 private:
  friend class Reader;

  struct Session {
    SessionName name;
    std::string source;
    std::uint64_t end;  // Stale for the current one, as is the next.
    bool has_ended = false;
    std::uint64_t first = 0;  // The journal has no number before this.
  };
  /// Messages whose numbers and sequences both go up by one.
  struct Run {
    Place first;
    Sequence sequence = 0;
    std::uint64_t count = 0;
  };

  bool jump(const Place& place);
  void end() { sessions_.back().has_ended = true; }
  void take(const Message& message) {
    if (message.sequence != run_.sequence + run_.count) [[unlikely]] {
      begin_run(message.sequence);
    }
    ++run_.count;
  }

  void begin_run(Sequence sequence);
  void close_run();
  void enter(Session session);
  void catch_up(Sequence reach);
  [[nodiscard]] Position position_of(const Session& session, std::uint64_t number) const;

  Context& context_;
  std::mutex mutex_;
  Reader reader_;
  std::deque<Session> sessions_;  // The current one is last.
  std::deque<Run> runs_;          // The latest ones before `run_`.
  Run run_;
  Instant tend_at_;
};

/// The end of the stream, for the sequencer's thread.
[[nodiscard]] Start find_tail(const Context& context);

}  // namespace fanwire::out
