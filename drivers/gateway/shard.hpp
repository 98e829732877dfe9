// Some of a stream's local subscriptions, with the poller that they share.
#pragma once

#include <deque>

#include "gateway/peer.hpp"

namespace fanwire::gateway {

/// Subscribing, changing keys and closing all wait for the engine, and a poller is for one thread
/// at a time. So for those the shard goes on a trip to a helper thread, and only its own receivers
/// wait. Outside `make_changes`, it is the loop's.
class Shard : public std::enable_shared_from_this<Shard> {
 public:
  /// Receivers share a shard only with those who are as likely to make it wait.
  enum class Kind : std::uint8_t {
    live,       ///< They start now, at no cost.
    history,    ///< They seek, replay or are paced.
    many_keys,  ///< One alone.
  };

  Shard(std::shared_ptr<Service> service, Kind kind, Wait wait)
      : service_(std::move(service)), kind_(kind), wait_(wait) {}

  [[nodiscard]] bool takes(const Service& service, Kind kind) const noexcept;
  [[nodiscard]] Kind kind() const noexcept { return kind_; }
  [[nodiscard]] const std::vector<std::shared_ptr<Peer>>& members() const noexcept {
    return members_;
  }

  // Orders, for its next trips.
  void subscribe(Peer& peer, link::Subscribe request);
  void change_keys(Peer& peer, link::KeyChange change);
  /// If it is `moving`, `drop_closed` names it, and its Local::request says how to go on.
  void close(Peer& peer, bool moving = false);
  [[nodiscard]] bool has_orders() const noexcept { return !orders_.empty(); }

  /// Packs as many orders as make a short trip.
  void depart();
  /// For the helper.
  void make_changes() noexcept;
  /// Tells the peers what came of their orders. Those that were closed stay members, as a poll may
  /// still name them, until `drop_closed`.
  void arrive(link::Instant now);
  [[nodiscard]] std::vector<std::shared_ptr<Peer>> drop_closed();
  /// For the helper, once it has no members.
  void dismantle() noexcept { poller_.reset(); }

  /// Null while it is away, and until it has had a subscription.
  [[nodiscard]] Poller* poller() noexcept { return away_ || !poller_ ? nullptr : &*poller_; }

  // The loop's books.
  link::Instant made_at{};
  bool waits_for_trip = false;
  bool watched = false;  ///< Its descriptor is in the loop's set.
  bool armed = false;    ///< That descriptor will tell of its next message.
  bool busy = false;     ///< Its last poll had much to do.

 private:
  struct Close {
    bool moving;
  };
  struct Order {
    std::shared_ptr<Peer> peer;
    std::variant<link::Subscribe, link::KeyChange, Close> wish;
    std::optional<link::End> refusal = {};
  };

  void carry_out(Peer& peer, link::Subscribe& request);
  void carry_out(Peer& peer, link::KeyChange& change);
  void carry_out(Peer& peer, Close& close);

  std::shared_ptr<Service> service_;
  Kind kind_;
  Wait wait_;
  bool away_ = false;
  std::optional<Poller> poller_;
  std::vector<std::shared_ptr<Peer>> members_;
  std::deque<Order> orders_;
  std::vector<Order> trip_;
};

/// From this many keys on, a subscription has a shard to itself.
inline constexpr std::size_t many_keys = 1024;

[[nodiscard]] Shard::Kind kind_for(const Peer& peer, const link::Subscribe& request) noexcept;

}  // namespace fanwire::gateway
