// The gateway's work, for the one thread that polls it.
#pragma once

#include <unordered_map>

#include "base/events.hpp"
#include "gateway/shards.hpp"
#include "link/poll_clock.hpp"

namespace fanwire::gateway {

class Loop {
 public:
  /// Throws Error.
  Loop(port::Port& port, GatewayOptions options);
  Loop(const Loop&) = delete;
  Loop& operator=(const Loop&) = delete;
  ~Loop();

  std::size_t poll();
  [[nodiscard]] Input::Wakeup wakeup();
  /// As of the last poll.
  [[nodiscard]] link::Duration since_delivery() const noexcept { return now_ - delivered_at_; }

  // Any thread may call these.
  void post(Mailbox::Job job) { mailbox_.post(std::move(job)); }
  [[nodiscard]] const GatewayOptions& options() const noexcept { return options_; }
  [[nodiscard]] std::uint64_t id() const noexcept { return id_; }
  [[nodiscard]] std::shared_ptr<const DoorFigures> door() const noexcept { return door_; }
  [[nodiscard]] Loans& loans() noexcept { return loans_; }

  // Post these; see Gateway.
  void add(const std::shared_ptr<Service>& service);
  void remove(const std::string& stream);
  void set_upstream(const std::string& stream, Upstream upstream);
  void move_subscribers(const Service& service, std::span<const port::Endpoint> addresses);
  void drain(Service& service, std::vector<port::Endpoint> elsewhere);

 private:
  using Notices = std::vector<link::Notice>;

  void read_clock();
  std::size_t receive();
  void admit(const link::Admission& admission, std::uint32_t asked);
  void report_strangers(port::Endpoint latest);
  std::size_t give_turns();
  void send();
  void give_turn(Peer& peer);
  void tend_journals();
  void retire(Peer& peer);

  void take_asks(Peer& peer);
  void count_ask_bytes(Peer& peer);
  void decode_elsewhere(Peer& peer, std::string bytes);
  void act_on(Peer& peer, link::Ask& ask);
  void on_ask(Peer& peer, link::Subscribe& request);
  void on_ask(Peer& peer, link::KeyChange& change);
  void on_ask(Peer& peer, link::Query& query);
  /// Null once it has refused.
  [[nodiscard]] std::shared_ptr<Service> find_service(Peer& peer, const std::string& stream);
  /// False once it has refused.
  [[nodiscard]] bool count_keys(Peer& peer, std::size_t keys);
  void refuse(Peer& peer, link::End end);
  /// Has a helper make notices for the peer, and then calls `then(peer)` if it is still there.
  void look_up(Peer& peer, std::function<Notices()> make, std::function<void(Peer&)> then);
  /// The same for a Welcome, and for the source in force just after the message `last`, if any.
  void welcome(Peer& peer, Sequence last, std::function<void(Peer&)> then);
  [[nodiscard]] Upstream upstream_of(const std::string& stream) const;
  /// Makes them due.
  [[nodiscard]] std::vector<Peer*> receivers_of(const Service& service);

  const GatewayOptions options_;
  const std::uint64_t id_;
  port::Port& port_;
  link::PollClock clock_;
  link::Instant now_{};
  link::Instant delivered_at_{};
  link::Outbox out_;
  link::Acceptor acceptor_;
  std::shared_ptr<DoorFigures> door_ = std::make_shared<DoorFigures>();
  std::span<const port::Datagram> unread_;
  link::Instant received_at_{};
  unsigned polls_to_skip_ = 0;
  unsigned polls_with_turns_left_ = 0;
  std::uint64_t strangers_reported_ = 0;
  link::Instant next_report_at_{};

  std::map<std::string, std::shared_ptr<Service>, std::less<>> services_;
  std::map<std::string, Upstream> upstreams_;  // Of relays' streams, served yet or not.
  std::unordered_map<link::ConnectionId, std::shared_ptr<Peer>> peers_;
  Loans loans_;
  link::Instant ends_noted_at_{};
  link::Instant rest_at_ = link::never;
  std::size_t keys_ = 0;
  std::size_t ask_bytes_ = 0;
  std::size_t look_ups_ = 0;
  Agenda agenda_;

  port::Bell bell_;
  Mailbox mailbox_{bell_};
  base::Epoll epoll_;
  Shards shards_;
  Helper queries_;
};

}  // namespace fanwire::gateway
