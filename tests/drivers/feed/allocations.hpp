#pragma once

#include <cstddef>

namespace fanwire::feed::fixtures {

/// How often this thread has called `new`.
std::size_t allocations() noexcept;

}  // namespace fanwire::feed::fixtures
