// Which upstream a relay tries next, and when.
#pragma once

#include <random>
#include <span>
#include <vector>

#include "link/protocol.hpp"

namespace fanwire::relay {

class Route {
 public:
  /// `seed` spreads the retries of relays that failed together.
  Route(std::span<const port::Endpoint> upstreams, std::uint64_t seed);

  /// Replaces the upstreams, and forgets any detour.
  void set(std::span<const port::Endpoint> upstreams);
  /// Puts addresses first that an upstream has named.
  void detour(std::span<const port::Endpoint> addresses);
  /// Forgets those, and makes every upstream due.
  void come_home();

  /// The first that is due and not taken. It is taken until it is given back.
  [[nodiscard]] std::optional<port::Endpoint> take(link::Instant now);
  /// When `take` will next give one.
  [[nodiscard]] link::Instant due() const noexcept;
  void give_back(port::Endpoint address) noexcept;
  /// Gives it back, to be tried last and after a pause, which grows until it has served.
  void fail(port::Endpoint address, link::Instant now);
  void served(port::Endpoint address) noexcept;

  /// It lacks the relay's next message. True if it has said so before.
  bool note_lack(port::Endpoint address) noexcept;
  [[nodiscard]] bool all_lack() const noexcept;
  void forget_lack() noexcept;

  [[nodiscard]] std::span<const port::Endpoint> upstreams() const noexcept { return upstreams_; }
  [[nodiscard]] bool is_upstream(port::Endpoint address) const noexcept;
  [[nodiscard]] bool has(port::Endpoint address) const noexcept;
  [[nodiscard]] std::size_t size() const noexcept { return stops_.size(); }

 private:
  struct Stop {
    port::Endpoint address;
    link::Instant due = {};
    unsigned failures = 0;
    bool taken = false;
    bool lacks = false;
  };

  [[nodiscard]] std::vector<Stop>::iterator find(port::Endpoint address) noexcept;
  void put_first(std::span<const port::Endpoint> addresses);

  std::vector<port::Endpoint> upstreams_;
  std::vector<Stop> stops_;
  std::minstd_rand random_;
};

}  // namespace fanwire::relay
