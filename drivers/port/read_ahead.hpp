#pragma once

#include "port/byte_source.hpp"

namespace fanwire::port {

/// The same bytes, read up to 2 MiB ahead by a thread, which has its maker's CPUs. `source` must
/// not wait for ever, as a pipe may. Throws Error if the thread cannot start.
[[nodiscard]] std::unique_ptr<ByteSource> read_ahead(std::unique_ptr<ByteSource> source);

}  // namespace fanwire::port
