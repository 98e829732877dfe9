// Summing up messages, so that what was sent and what was received can be compared.
#pragma once

#include <array>
#include <vector>

#include "demo/recording.hpp"

namespace fanwire::cli::demo {

/// Plain bytes, so that it can cross between processes.
struct Tally {
  std::uint64_t keyed = 0;
  std::uint64_t keyless = 0;
  /// Messages whose sequence or key is not that of the sent message due next.
  std::uint64_t misplaced = 0;
  /// SHA-256 over each payload behind its length, as two big-endian bytes.
  std::array<unsigned char, 32> digest = {};

  bool operator==(const Tally&) const = default;
};

/// Takes one subscriber's messages without allocating or hashing, which would slow it.
class Collector {
 public:
  /// For the subscriber that wants `key` from `sent`, or all of it if `key` is empty.
  Collector(std::span<const SentMessage> sent, std::string_view key);

  void add(Sequence sequence, std::string_view key, Bytes payload);
  [[nodiscard]] bool has_all() const noexcept { return count() >= due_.size(); }
  [[nodiscard]] Tally tally() const;
  /// What `tally` should give for that subscriber.
  [[nodiscard]] static Tally expected(std::span<const SentMessage> sent, std::string_view key);

 private:
  [[nodiscard]] std::size_t count() const noexcept { return tally_.keyed + tally_.keyless; }

  std::span<const SentMessage> sent_;
  std::vector<Sequence> due_;
  std::vector<std::byte> bytes_;
  Tally tally_;
};

}  // namespace fanwire::cli::demo
