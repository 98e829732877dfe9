#include "cascade/capacity.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "fanwire/types.hpp"

namespace fanwire::cascade {

std::uint32_t fanout_at(Capacity capacity, std::uint64_t stream_bytes_per_second) {
  if (capacity.bytes_per_second == 0)
    return capacity.fanout != 0 ? capacity.fanout : fanout_default;
  const std::uint64_t usable = capacity.bytes_per_second - capacity.bytes_per_second / 5;
  return static_cast<std::uint32_t>(
      std::min<std::uint64_t>(usable / std::max<std::uint64_t>(stream_bytes_per_second, 1),
                              capacity.fanout != 0 ? capacity.fanout : fanout_max));
}

void check_fanout(std::uint64_t fanout) {
  if (fanout < 2) {
    throw Error(fmt::format("a fan-out of {} builds no tree: it must be 2 or more", fanout));
  }
  if (fanout > fanout_max) {
    throw Error(fmt::format("a fan-out of {} is more than the limit of {}", fanout, fanout_max));
  }
}

}  // namespace fanwire::cascade
