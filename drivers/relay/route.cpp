#include "relay/route.hpp"

#include <algorithm>
#include <utility>

namespace fanwire::relay {

using namespace std::chrono_literals;

Route::Route(std::span<const port::Endpoint> upstreams, std::uint64_t seed) : random_(seed) {
  set(upstreams);
}

void Route::set(std::span<const port::Endpoint> upstreams) {
  upstreams_.assign(upstreams.begin(), upstreams.end());
  put_first(upstreams_);
  come_home();
}

void Route::detour(std::span<const port::Endpoint> addresses) {
  // Each hop of a redirect adds some, and peers could name new ones for ever.
  constexpr std::size_t detours_max = 64;
  if (stops_.size() > upstreams_.size() + detours_max) come_home();
  put_first(addresses);
}

void Route::come_home() {
  std::erase_if(stops_, [&](const Stop& stop) { return !is_upstream(stop.address); });
  for (Stop& stop : stops_) stop.due = {};
}

void Route::put_first(std::span<const port::Endpoint> addresses) {
  for (auto address = addresses.rbegin(); address != addresses.rend(); ++address) {
    auto stop = find(*address);
    if (stop == stops_.end()) stop = stops_.insert(stop, {*address});
    std::rotate(stops_.begin(), stop, stop + 1);
  }
}

std::optional<port::Endpoint> Route::take(link::Instant now) {
  const auto stop = std::ranges::find_if(
      stops_, [&](const Stop& each) { return !each.taken && each.due <= now; });
  if (stop == stops_.end()) return std::nullopt;
  stop->taken = true;
  return stop->address;
}

link::Instant Route::due() const noexcept {
  link::Instant soonest = link::never;
  for (const Stop& stop : stops_) {
    if (!stop.taken) soonest = std::min(soonest, stop.due);
  }
  return soonest;
}

void Route::give_back(port::Endpoint address) noexcept {
  if (const auto stop = find(address); stop != stops_.end()) stop->taken = false;
}

void Route::fail(port::Endpoint address, link::Instant now) {
  const auto stop = find(address);
  if (stop == stops_.end()) return;
  const link::Duration pause = 10ms * (1 << std::min(stop->failures++, 5U));
  stop->due = now + pause + pause * std::uniform_int_distribution(0, 15)(random_) / 32;
  stop->taken = false;
  std::rotate(stop, stop + 1, stops_.end());
}

void Route::served(port::Endpoint address) noexcept {
  if (const auto stop = find(address); stop != stops_.end()) stop->failures = 0;
}

bool Route::note_lack(port::Endpoint address) noexcept {
  const auto stop = find(address);
  return stop != stops_.end() && std::exchange(stop->lacks, true);
}

bool Route::all_lack() const noexcept { return std::ranges::all_of(stops_, &Stop::lacks); }

void Route::forget_lack() noexcept {
  for (Stop& stop : stops_) stop.lacks = false;
}

bool Route::is_upstream(port::Endpoint address) const noexcept {
  return std::ranges::find(upstreams_, address) != upstreams_.end();
}

bool Route::has(port::Endpoint address) const noexcept {
  return std::ranges::find(stops_, address, &Stop::address) != stops_.end();
}

std::vector<Route::Stop>::iterator Route::find(port::Endpoint address) noexcept {
  return std::ranges::find(stops_, address, &Stop::address);
}

}  // namespace fanwire::relay
