// One port, and the connections that share it.
#pragma once

#include <unordered_map>

#include "link/poll_clock.hpp"
#include "link/receiver.hpp"
#include "remote/settings.hpp"

namespace fanwire::remote {

using link::Duration;
using link::Instant;
using link::never;

class Switchboard;

/// What has connections: a subscription or a question.
class Party {
 public:
  explicit Party(Switchboard& board) : board_(board) {}
  Party(const Party&) = delete;
  Party& operator=(const Party&) = delete;
  virtual ~Party();

  /// Acts on what its connections have received, and on the time. True if a handler now waits.
  virtual bool turn(Instant now) = 0;
  /// When it needs a turn even if nothing comes.
  [[nodiscard]] virtual Instant due() const = 0;

 protected:
  [[nodiscard]] Switchboard& board() const noexcept { return board_; }

 private:
  friend class Switchboard;
  friend class Connection;

  Switchboard& board_;
  std::vector<link::Receiver*> receivers_;
  Instant alarm_ = never;
  bool called_ = false;
  bool deferred_ = false;
};

/// It tells its peer when it goes.
class Connection {
 public:
  /// Throws Error for an ask past the link's limits.
  Connection(Party& party, port::Endpoint peer, const link::Ask& ask);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  link::Receiver receiver;
  const Instant started;
  /// For each change of keys that is under way, how many `changed` events are still to come.
  std::vector<unsigned> changes;
  std::optional<Event> subscribed;  ///< Heard, and not yet acted on.

 private:
  Party& party_;
};

/// Its cost follows the parties that have something to do.
class Switchboard {
 public:
  /// Throws Error if the port cannot be opened.
  explicit Switchboard(const Settings& settings);
  Switchboard(const Switchboard&) = delete;
  Switchboard& operator=(const Switchboard&) = delete;
  ~Switchboard() = default;

  void poll();
  [[nodiscard]] Input::Wakeup wakeup();
  /// Polls and sleeps until `done`. Other parties' connections live on, but they get no turn.
  void wait_for(Party& party, const std::function<bool()>& done);
  /// Gives it a turn at the next poll.
  void call(Party& party);

  [[nodiscard]] const Settings& settings() const noexcept { return settings_; }
  /// As of the latest poll.
  [[nodiscard]] Instant now() const noexcept { return now_; }
  void read_clock();
  /// Throws Error if the port's settings show that nothing could reach it.
  void keep_route(port::Endpoint peer);

 private:
  friend class Party;
  friend class Connection;

  struct Route {
    link::Receiver* receiver;
    Party* party;
  };
  struct Alarm {
    Instant at;
    Party* party;
    bool operator<(const Alarm& other) const noexcept { return at > other.at; }
  };

  [[nodiscard]] link::ReceiverOptions receiver_options() const;
  void receive();
  void ring_alarms();
  void flush();
  void sleep();
  void forget(Party& party) noexcept;

  const Settings& settings_;
  std::shared_ptr<port::Network> network_;
  std::unique_ptr<port::Port> port_;
  link::Outbox outbox_;
  link::PollClock clock_;
  Instant now_{};
  std::unordered_map<link::ConnectionId, Route> routes_;
  std::vector<Alarm> alarms_;  // A heap. One that is not its party's `alarm_` is stale.
  std::vector<Party*> called_;
  std::vector<Party*> unflushed_;
  std::vector<Party*> deferred_;
  Party* awaited_ = nullptr;
};

}  // namespace fanwire::remote
