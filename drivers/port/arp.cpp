#include "port/arp.hpp"

#include <algorithm>

namespace fanwire::port {
namespace {

constexpr std::size_t packet_bytes = 28;
constexpr std::uint32_t ethernet_and_ipv4 = 1 << 16 | ether_type_ipv4;
constexpr std::uint16_t address_lengths = 6 << 8 | 4;
constexpr std::uint16_t request = 1;
constexpr std::uint16_t reply = 2;
// The waits after each request. A new neighbour is at first asked for faster than RFC 1122 advises,
// since one lost frame would otherwise outlast all of a feed's re-requests.
using Waits = std::span<const int>;
constexpr std::array new_neighbour_waits_ms{100, 200, 700, 1000, 1000};
constexpr std::array known_neighbour_waits_ms{1000, 1000, 1000};
constexpr std::chrono::seconds unreachable_wait{1};
constexpr unsigned announcements = 2;
constexpr std::chrono::seconds announcement_interval{2};

bool names_one_nic(const MacAddress& mac) noexcept {
  return (mac[0] & 1) == 0 && mac != MacAddress{};
}

}  // namespace

Arp::Arp(const Station& station, FrameSink& out) : station_(station), out_(out) {
  neighbours_.reserve(neighbours_max);
  ranks_.reserve(neighbours_max);
}

Resolution Arp::resolve(std::uint32_t address, Instant now) noexcept {
  if (Neighbour* const neighbour = find(address)) [[likely]] {
    neighbour->wanted = true;
    return neighbour->resolution;
  }
  Neighbour* const neighbour = add(address, true);
  if (neighbour == nullptr) return {};
  attend(*neighbour, now);
  return neighbour->resolution;
}

void Arp::keep(std::uint32_t address, Instant now) noexcept {
  static_cast<void>(resolve(address, now));
  if (Neighbour* const neighbour = find(address)) neighbour->kept = true;
}

FrameKind Arp::on_packet(Bytes packet, Instant now) noexcept {
  if (packet.size() < packet_bytes) return FrameKind::cut_short;
  if (load_big32(&packet[0]) != ethernet_and_ipv4) return FrameKind::other;
  const auto mac = load_little<MacAddress>(&packet[8]);
  if (load_big16(&packet[4]) != address_lengths || !names_one_nic(mac)) {
    return FrameKind::malformed;
  }
  const std::uint16_t operation = load_big16(&packet[6]);
  const std::uint32_t sender = load_big32(&packet[14]);
  if ((operation != request && operation != reply) || mac == station_.mac ||
      sender == station_.ip.address) {
    return FrameKind::other;
  }

  const bool for_us = load_big32(&packet[24]) == station_.ip.address;
  Neighbour* neighbour = find(sender);
  if (neighbour == nullptr && for_us && station_.ip.has_host(sender)) {
    neighbour = add(sender, false);
  }
  if (neighbour != nullptr) {
    *neighbour = {.address = sender, .resolution = {Reach::known, mac}, .kept = neighbour->kept};
    set_timer(neighbour->due, now + lifetime);
  }
  if (for_us && operation == request) send(reply, mac, sender);
  return FrameKind::other;
}

void Arp::on_link_up(Instant now) noexcept {
  announcements_left_ = announcements;
  announcement_due_ = now;
  for (Neighbour& neighbour : neighbours_) {
    neighbour.requests = 0;
    neighbour.due = now;
    if (neighbour.resolution.reach == Reach::unreachable) neighbour.resolution = {Reach::resolving};
  }
  on_timer(now);
}

void Arp::on_timer(Instant now) noexcept {
  if (announcement_due_ <= now) {
    send(request, broadcast_mac, station_.ip.address);
    announcement_due_ = --announcements_left_ != 0 ? now + announcement_interval : never;
  }
  deadline_ = announcement_due_;
  for (std::size_t index = 0; index < neighbours_.size();) {
    Neighbour& neighbour = neighbours_[index];
    if (neighbour.due > now || attend(neighbour, now)) {
      deadline_ = std::min(deadline_, neighbour.due);
      ++index;
    } else {
      forget(index);
    }
  }
}

std::vector<Arp::Rank>::iterator Arp::rank_of(std::uint32_t address) noexcept {
  return std::ranges::lower_bound(ranks_, address, {}, &Rank::address);
}

void Arp::forget(std::size_t index) noexcept {
  rank_of(neighbours_.back().address)->index = static_cast<std::uint32_t>(index);
  ranks_.erase(rank_of(neighbours_[index].address));
  neighbours_[index] = neighbours_.back();
  neighbours_.pop_back();
}

Arp::Neighbour* Arp::find(std::uint32_t address) noexcept {
  const auto rank = rank_of(address);
  return rank != ranks_.end() && rank->address == address ? &neighbours_[rank->index] : nullptr;
}

Arp::Neighbour* Arp::add(std::uint32_t address, bool wanted) noexcept {
  if (neighbours_.size() == neighbours_max) {
    // Strangers who only ask for us never displace a neighbour that is in use, and nothing
    // displaces one that is kept, or for which datagrams may be waiting.
    const auto worth = [](const Neighbour& neighbour) {
      return std::tuple(neighbour.resolution.reach == Reach::resolving || neighbour.kept,
                        neighbour.wanted, neighbour.due);
    };
    const auto least = std::ranges::min_element(neighbours_, {}, worth);
    if (std::get<0>(worth(*least)) || (least->wanted && !wanted)) return nullptr;
    forget(static_cast<std::size_t>(least - neighbours_.begin()));
  }
  ranks_.insert(rank_of(address), {address, static_cast<std::uint32_t>(neighbours_.size())});
  return &neighbours_.emplace_back(Neighbour{.address = address, .wanted = wanted});
}

bool Arp::attend(Neighbour& neighbour, Instant now) noexcept {
  Resolution& resolution = neighbour.resolution;
  if (!neighbour.wanted && !neighbour.kept) return false;
  const Waits waits = resolution.reach == Reach::known ? Waits(known_neighbour_waits_ms)
                                                       : Waits(new_neighbour_waits_ms);
  if (neighbour.requests == waits.size()) resolution = {Reach::unreachable};
  if (resolution.reach == Reach::unreachable) neighbour.wanted = false;
  // A known neighbour stays in use while it is checked, at first without troubling the others.
  const bool directly = resolution.reach == Reach::known && neighbour.requests == 0;
  send(request, directly ? resolution.mac : broadcast_mac, neighbour.address);
  set_timer(neighbour.due, now + (resolution.reach == Reach::unreachable
                                      ? unreachable_wait
                                      : std::chrono::milliseconds(waits[neighbour.requests++])));
  return true;
}

void Arp::set_timer(Instant& timer, Instant due) noexcept {
  timer = due;
  deadline_ = std::min(deadline_, due);
}

void Arp::send(std::uint16_t operation, const MacAddress& to, std::uint32_t target) noexcept {
  std::array<std::byte, packet_bytes> packet{};
  store_big(&packet[0], ethernet_and_ipv4, 4);
  store_big(&packet[4], address_lengths, 2);
  store_big(&packet[6], operation, 2);
  store_little(&packet[8], station_.mac);
  store_big(&packet[14], station_.ip.address, 4);
  if (operation == reply) store_little(&packet[18], to);
  store_big(&packet[24], target, 4);
  std::array<std::byte, frame_bytes_min> space{};
  out_.transmit(build_arp_frame(space, {to, station_.mac, station_.vlan}, packet));
}

}  // namespace fanwire::port
