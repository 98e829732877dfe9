// Builds the answers to MoldUDP64 requests from the journal.
#pragma once

#include <list>

#include "out/catalog.hpp"

namespace fanwire::out {

/// A seek takes far longer than an answer, and requests come for numbers near each other. So each
/// seek reads a stretch of messages, and the latest few stretches are kept.
class Answers {
 public:
  /// Its waits throw Worker::Stopped.
  Answers(Context& context, Catalog& catalog, const Worker& worker);

  /// Writes the packet and returns its size, or 0 if there is no such message. Throws Error.
  [[nodiscard]] std::size_t write(const feed::mold::Header& wanted, std::byte* packet);

 private:
  /// Messages in a row, as a packet holds them, and then maybe a hole.
  struct Stretch {
    Place first;
    std::vector<std::byte> blocks = {};
    std::vector<std::uint32_t> starts = {0};  // Of each block, and of the next.
    std::uint64_t hole_end = 0;

    [[nodiscard]] std::uint64_t end() const noexcept { return first.number + starts.size() - 1; }
  };
  class Loader;

  /// Null unless a stretch is sure to give the whole answer. The session has no message from `end`.
  const Stretch* find_stretch(const Place& place, std::uint16_t count, std::uint64_t end);
  const Stretch& load(const Catalog::Found& found);

  Context& context_;
  Catalog& catalog_;
  const Worker& worker_;
  std::size_t blocks_bytes_max_;  // In one packet.
  std::list<Stretch> stretches_;  // The latest to be used is first.
};

}  // namespace fanwire::out
