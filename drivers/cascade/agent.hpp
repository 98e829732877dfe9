// What a node does with its orders, and what it reports. It has no clock or I/O.
#pragma once

#include <optional>

#include "cascade/pacing.hpp"

namespace fanwire::cascade {

class Agent {
 public:
  /// With `origins` it carries nothing else.
  Agent(DataPlane& plane, Capacity capacity, const std::vector<std::string>& origins,
        const Pacing& pacing, Log log);

  /// They stay in force until others come.
  void receive(Orders orders) { orders_ = std::move(orders); }
  /// Asks to be replaced.
  void leave() { role_ = Report::Role::leaving; }

  /// For the end: drops whatever a relay still has.
  void release_all();

  /// Carries out the orders and reads the figures. Call it on new orders, and at every `tick`.
  /// Without a planner `in_touch` they may be stale, so nothing that works is disturbed for them.
  void act(Time now, bool in_touch);

  [[nodiscard]] Report report() const;
  /// Whether the report should replace the `stored` one, which is `age` old. What the planner acts
  /// on is news at once, and what changes with every message only once in a lease.
  [[nodiscard]] bool has_news(const Report& stored, Span age) const;

  [[nodiscard]] std::size_t streams() const noexcept { return streams_.size(); }
  /// Whether a stream is about to flow, so that the planner is waiting to hear of it.
  [[nodiscard]] bool is_starting(Time now) const;

 private:
  struct Stream {
    StreamReport report = {};
    bool open = false;
    Time tried_at = {};
    Time related_at = {};
    Order applied = {};

    std::optional<Time> away_since = {};
    unsigned returns = 0;  // To its parent, since it last stayed there.
    Time returned_at = {};

    std::optional<Time> measured_at = {};
    std::uint64_t measured_bytes = 0;
    Shortfall shortfall = {};
  };

  void follow(const std::string& name, Stream& stream, const Order& order, Time now, bool in_touch);
  void go_home(const std::string& name, Stream& stream, Time now);
  void release(const std::string& name, Stream& stream);
  void move_subscribers(const std::string& name, Stream& stream, const Order& order);
  void measure(const std::string& name, Stream& stream, Time now);
  void show_tree(const std::string& name, Stream& stream, const Order* order);

  DataPlane& plane_;
  Capacity capacity_;
  Report::Role role_;
  Pacing pacing_;
  Log log_;
  Orders orders_;
  std::map<std::string, Stream> streams_;
};

}  // namespace fanwire::cascade
