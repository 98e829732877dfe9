#pragma once

#include "client/gatherer.hpp"
#include "client/monitor.hpp"
#include "client/own_replays.hpp"
#include "client/poller_context.hpp"
#include "fanwire/detail/aided_poller.hpp"

namespace fanwire::client {

/// One poller's subscriptions to one stream. It keeps them going across engines: on a connection
/// while there is one, and otherwise from the journal's files.
class Session {
 public:
  Session(PollerContext& poller, std::filesystem::path root, std::string_view stream);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  [[nodiscard]] bool serves(const std::filesystem::path& root, std::string_view stream) const;
  [[nodiscard]] bool empty() const noexcept {
    return free_indexes_.size() == readers_.size() && !aide_;
  }
  [[nodiscard]] std::shared_ptr<Reader> subscribe(const SubscribeOptions& options);

  // These are in aided.cpp; see AidedPoller. Such a session keeps its first link and view for good,
  // so that the aide's jobs can use them.

  using Aided = detail::AidedPoller;
  void take_aide(Aided::Aide aide);
  [[nodiscard]] bool has_engine() const noexcept { return link_ && !news_.engine_lost; }
  void subscribe_aided(std::function<SubscribeOptions()> make_options,
                       std::function<void(std::shared_ptr<Reader>)> on_start,
                       std::function<void(const std::exception_ptr&)> on_refusal);
  void change_aided(std::shared_ptr<Reader> reader, std::vector<Aided::KeyChange> changes,
                    std::function<void(std::size_t)> on_change);

  /// Acts on the monitor's news and on touched readers. Nothing may be left from the last poll.
  void attend(Harvest& harvest);
  void gather(Harvest& harvest) { gatherer_.gather(harvest); }
  void release() noexcept { gatherer_.release(idle_event_); }

  void pass_quiet(Reader& reader) const noexcept { gatherer_.pass_quiet(reader); }
  [[nodiscard]] const base::Fd& idle_event() const noexcept { return idle_event_; }

  /// The poller now sleeps on descriptors, which the engine must be told by a new connection.
  void reattach() noexcept {
    reattaching_ = link_.has_value();
    look_again_soon();
  }
  /// Null without an engine.
  [[nodiscard]] base::ParkWord* park_word() const noexcept;
  /// Makes the engine's descriptor unreadable until the next wake.
  void clear_descriptor() noexcept;

  // These only take note, for `attend` to act on, so they are safe in the middle of a poll.

  void touch(Reader& reader);
  void restart(Reader& reader);
  void end(Reader& reader);
  void fail(Reader& reader, const Error& error, Harvest& harvest);
  /// The reader was sent to a segment that cannot be opened.
  void miss_segment(Reader& reader, journal::SegmentNumber number, Harvest& harvest);
  void reached_tail(Reader& reader, Harvest& harvest);
  /// The reader has made room in a ring that it fills itself.
  void refill(Reader& reader) {
    if (own_replays_.refill(reader)) look_again_soon();
  }
  void look_again_by(Gate::Moment due) noexcept { poller_.due = std::min(poller_.due, due); }
  void look_again_soon() noexcept { poller_.attention.raise(); }

 private:
  struct Link {
    Connection connection;
    base::Mapping page;
    std::optional<base::Epoll> descriptor;
  };

  [[nodiscard]] std::shared_ptr<View> current_view();
  /// False if the engine has gone, which `attend` will then act on.
  bool ask(const stream::Request& request, std::initializer_list<const base::Fd*> descriptors = {});
  bool connect();
  void disconnect();
  void stop_all();
  void find_engine(Harvest& harvest);
  void act_on(Reader& reader, Harvest& harvest);
  /// It stays among the free ones.
  [[nodiscard]] std::uint16_t next_index();
  [[nodiscard]] std::shared_ptr<Reader> make_reader(const SubscribeOptions& options,
                                                    std::uint16_t index);
  /// Whether `place_reader` finds the very record, so that a second search is of no use.
  [[nodiscard]] static bool places_exactly(const SubscribeOptions& options) noexcept;
  void enter(const std::shared_ptr<Reader>& reader);
  [[nodiscard]] replay::Bounds bounds_to_ask(const Reader& reader, bool is_placed) const;
  /// A new ring that the engine fills for it, unless that has gone.
  [[nodiscard]] std::optional<base::Mapping> ask_for_ring(const Reader& reader, bool is_placed);
  void read_ring(Reader& reader, base::Mapping ring);
  void start(Reader& reader, bool is_placed = false);
  void stop(Reader& reader);
  void remove(Reader& reader);

  [[noreturn]] void miss_engine() const;
  [[nodiscard]] base::Mapping demand_ring(const Reader& reader, bool is_placed);
  void read_ring_late(Reader& reader, base::Mapping ring);
  void start_aided(Reader& reader);
  void remove_aided(Reader& reader);

  PollerContext& poller_;
  std::filesystem::path root_;
  std::shared_ptr<Monitor> monitor_;
  Gatherer gatherer_;
  base::Fd idle_event_ = base::make_eventfd();
  News news_;
  std::optional<Link> link_;
  bool awaiting_engine_ = false;
  bool reattaching_ = false;

  std::vector<std::shared_ptr<Reader>> readers_;  // By index.
  std::vector<std::uint16_t> free_indexes_;
  std::vector<Reader*> touched_;
  OwnReplays own_replays_;
  Aided::Aide aide_;
};

}  // namespace fanwire::client
