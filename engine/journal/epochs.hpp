#pragma once

#include <span>

#include "journal/format.hpp"

namespace fanwire::journal {

/// The oldest are forgotten beyond this.
inline constexpr std::size_t epochs_max = 1024;

/// The same point as `mark`, which was taken in the epoch `id`, in the last of `epochs`. Throws
/// Error, with a text that goes on from "it", if the history that led there was cut.
Mark carry_over(Mark mark, std::uint64_t id, std::span<const Epoch> epochs);

}  // namespace fanwire::journal
