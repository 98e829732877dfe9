#pragma once

#include <map>

#include "client/cursor.hpp"
#include "client/harvest.hpp"
#include "client/subscribed.hpp"
#include "fanwire/detail/uplink.hpp"
#include "journal/key_dictionary.hpp"

namespace fanwire::client {

class RemoteSession;

/// One subscription to a stream on another host, as its subscriber holds it.
class RemoteReader final : public Subscribed, public detail::Inbox {
 public:
  // These two throw Error.
  RemoteReader(RemoteSession& session, const SubscribeOptions& options)
      : Subscribed(options), session_(session), tag_(options.tag) {}
  void start(detail::Uplink& uplink, std::string_view stream, const SubscribeOptions& options,
             journal::KeyDictionary& dictionary);
  /// After this it needs neither its session nor the uplink.
  void stop() noexcept;

  /// Passes on what has been asked of it since the last poll.
  void act();
  /// Takes at most so many runs and events, and says how many.
  std::size_t gather(Harvest& harvest, std::size_t count_max);
  /// After the handlers.
  void release() noexcept;
  [[nodiscard]] bool has_more() const noexcept { return !ended && !paused_ && !empty(); }
  void fail(const Error& error, Harvest& harvest);

  void commit_through(std::optional<Sequence> last) override;
  [[nodiscard]] Bookmark bookmark() override { return passed_; }
  void set_paused(bool wanted) override;
  [[nodiscard]] std::string address() const override { return line_ ? line_->address() : ""; }
  void close() override;

  [[nodiscard]] std::optional<KeyId> intern(std::string_view key) override;
  [[nodiscard]] const Subscribed::Names& keys() const noexcept override { return wanted_keys(); }
  [[nodiscard]] const Subscribed::Names& prefixes() const noexcept override {
    return wanted_prefixes();
  }

  bool touched = false;  ///< Its session has yet to call `act`.
  bool queued = false;   ///< Its session knows that it `has_more`.

 private:
  void note_change(const Change& change) override;
  void store(const Bookmark& bookmark);
  void place_cursor(const Item& first);

  RemoteSession& session_;  // Not to be used once it has ended.
  std::uint64_t tag_;
  journal::KeyDictionary* dictionary_ = nullptr;
  std::unique_ptr<detail::Uplink::Line> line_;
  std::size_t items_taken_ = 0;
  Bookmark taken_;
  Bookmark passed_;  // `taken_`, as of the last poll that finished.
  bool paused_ = false;
  std::map<std::string, bool> key_changes_;
  std::map<std::string, bool> prefix_changes_;
  std::unique_ptr<Cursor> cursor_;
  Sequence snapshot_end_ =
      0;  // Which `taken_` forgets, though a commit may be of a point before it.
  bool cursor_placed_ = false;
};

}  // namespace fanwire::client
