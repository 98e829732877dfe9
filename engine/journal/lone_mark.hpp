#pragma once

#include "journal/progress.hpp"

namespace fanwire::journal {

/// A mark with cache lines to itself, for an array whose elements have different writers.
struct alignas(128) LoneMark : SharedMark {};

}  // namespace fanwire::journal
