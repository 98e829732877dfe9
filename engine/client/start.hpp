// Turning a subscription's options into its place in the journal, and keeping that right.
#pragma once

#include "client/reader.hpp"

namespace fanwire::client {

/// Sets the reader's bounds, gate and epoch, and gives a new cursor its first point. It may be
/// called again with a newer view. Throws Error.
void place_reader(Reader& reader, const SubscribeOptions& options, View& view);

/// Acts on what its gate has found: a start, an end, or too much lag. True if it has called `stop`,
/// and so must start again. Throws Error to disconnect it.
bool review_reader(Reader& reader, View& view, const std::function<void()>& stop);

/// Before each start: moves the reader into the view's epoch. Throws Error if its history was cut,
/// or if the stream refuses what it asks.
void check_reader(Reader& reader, View& view);

}  // namespace fanwire::client
