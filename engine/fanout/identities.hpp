#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace fanwire::fanout {

/// A connection's slot index << 32 | a non-zero hash of who connected and the slot's generation.
enum class Identity : std::uint64_t { none = 0 };

[[nodiscard]] constexpr std::uint32_t slot_of(Identity identity) {
  return static_cast<std::uint32_t>(static_cast<std::uint64_t>(identity) >> 32);
}

/// Issues a stream's identities, and none again while a key table may hold a stale copy of it.
class Identities {
 public:
  /// `who` is a hash of the client. Empty if every slot is taken.
  [[nodiscard]] std::optional<Identity> issue(std::uint64_t who);
  void retire(Identity identity);

  /// A slot that has used up its generations rests until a whole sweep has cleared its copies.
  void sweep_began() noexcept { rested_ = resting_.size(); }
  void sweep_ended();

 private:
  std::vector<std::uint16_t> generations_;
  std::vector<std::uint32_t> free_;
  std::vector<std::uint32_t> resting_;
  std::size_t rested_ = 0;  // Those that were resting before the present sweep.
};

}  // namespace fanwire::fanout
