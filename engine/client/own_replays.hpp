#pragma once

#include "client/reader.hpp"

namespace fanwire::client {

/// With no engine, a session's readers run their own replay publishers, in turns.
class OwnReplays {
 public:
  /// The reader's ring must be mapped.
  void start(Reader& reader, View& view, const replay::Bounds& bounds);
  void stop(Reader& reader);
  /// Has it look for more, if it has a publisher.
  void wake(Reader& reader);
  /// The same, if it has been waiting for room that its reader has now made. True if so.
  bool refill(Reader& reader);

  /// Whose turn is next. Null if none has work.
  [[nodiscard]] Reader* next() const noexcept {
    return running_.empty() ? nullptr : running_.front();
  }
  /// Takes that turn. Throws Error.
  void step(journal::Mark tail);

 private:
  std::deque<Reader*> running_;
  replay::KeySet key_set_;
};

}  // namespace fanwire::client
