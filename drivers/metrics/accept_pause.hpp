// Keeps the web server from spinning while the process has no descriptor for a waiting scrape.
#pragma once

namespace fanwire::metrics {

/// From now on, when `accept` fails on this thread for want of descriptors or memory, it pauses.
void pause_after_failed_accepts() noexcept;

}  // namespace fanwire::metrics
