#pragma once

#include <thread>

#include "base/events.hpp"
#include "client/connection.hpp"

namespace fanwire::client {

/// Keeps a publisher's ring attached to whichever engine hosts the stream. The ring itself says
/// what has been journalled, so a new engine needs nothing from the publishing thread.
class PublisherLink {
 public:
  /// Throws Error if no engine takes the ring now.
  PublisherLink(const std::filesystem::path& root, std::string_view stream, const base::Fd& ring);
  ~PublisherLink();

  [[nodiscard]] bool sequencer_sleeps() const noexcept {
    // Relaxed: it is true from one engine's loss until the next has said.
    return sequencer_sleeps_.load(std::memory_order_relaxed);
  }
  [[nodiscard]] std::size_t payload_max() const noexcept {
    return payload_max_.load(std::memory_order_relaxed);  // Relaxed: it orders nothing.
  }
  /// Wakes a sleeping sequencer.
  [[nodiscard]] const base::Fd& event() const noexcept { return event_; }

 private:
  bool attach();
  void run();
  /// False if the link is being destroyed.
  [[nodiscard]] bool await(const base::Fd& fd, short events, int timeout_ms) const;

  std::atomic<bool> sequencer_sleeps_{true};
  std::atomic<std::uint32_t> payload_max_{0};
  journal::Directory directory_;
  const base::Fd& ring_;
  std::uint64_t id_;
  base::Fd event_ = base::make_eventfd();
  base::Fd stop_ = base::make_eventfd();
  std::optional<Connection> connection_;
  std::thread thread_;
};

}  // namespace fanwire::client
