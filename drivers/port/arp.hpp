// ARP for one address (RFC 826), with the expiry of RFC 1122 and the announcements of RFC 5227.
#pragma once

#include <vector>

#include "port/station.hpp"

namespace fanwire::port {

enum class Reach : std::uint8_t { resolving, known, unreachable };

struct Resolution {
  Reach reach = Reach::unreachable;
  MacAddress mac{};  ///< If it is known.
};

class Arp {
 public:
  static constexpr std::size_t neighbours_max = 4096;
  static constexpr std::chrono::seconds lifetime{60};

  Arp(const Station& station, FrameSink& out);

  /// Starts asking for a neighbour that it has not met. One that never answered stays unreachable,
  /// and is asked for again each second for as long as it is wanted.
  [[nodiscard]] Resolution resolve(std::uint32_t address, Instant now) noexcept;

  /// Treats a neighbour as wanted from now on.
  void keep(std::uint32_t address, Instant now) noexcept;

  /// `packet` is what follows the link's header.
  FrameKind on_packet(Bytes packet, Instant now) noexcept;
  /// Announces the address, and checks the neighbours again, since the cable may have moved.
  void on_link_up(Instant now) noexcept;
  void on_timer(Instant now) noexcept;
  /// It may be early, but is never late.
  [[nodiscard]] Instant next_deadline() const noexcept { return deadline_; }

 private:
  struct Neighbour {
    std::uint32_t address = 0;
    Resolution resolution = {Reach::resolving};
    bool wanted = false;  ///< Since it last answered or, if unreachable, was last asked for.
    bool kept = false;
    std::size_t requests = 0;
    Instant due = {};
  };

  struct Rank {
    std::uint32_t address;
    std::uint32_t index;  // In `neighbours_`.
  };

  [[nodiscard]] std::vector<Rank>::iterator rank_of(std::uint32_t address) noexcept;
  void forget(std::size_t index) noexcept;
  [[nodiscard]] Neighbour* find(std::uint32_t address) noexcept;
  [[nodiscard]] Neighbour* add(std::uint32_t address, bool wanted) noexcept;
  /// False if it should be forgotten.
  bool attend(Neighbour& neighbour, Instant now) noexcept;
  void set_timer(Instant& timer, Instant due) noexcept;
  void send(std::uint16_t operation, const MacAddress& to, std::uint32_t target) noexcept;

  Station station_;
  FrameSink& out_;
  std::vector<Neighbour> neighbours_;
  std::vector<Rank> ranks_;  // In order of address.
  unsigned announcements_left_ = 0;
  Instant announcement_due_ = never;
  Instant deadline_ = never;
};

}  // namespace fanwire::port
