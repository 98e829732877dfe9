// Bringing a replica's journal into line with its original.
#pragma once

#include "fanwire/replica.hpp"
#include "journal/directory.hpp"

namespace fanwire::journal {

[[nodiscard]] Kinship compare(std::uint64_t stream_id, std::span<const Epoch> epochs,
                              const Original& original);

/// Sets aside all that the replica holds past the original's fork, and leaves its epochs as they
/// are, so that it may be cut short at any point. It also notes a leap's cause. Throws Error if the
/// two cannot be reconciled.
void cut_back_to(const Directory& directory, const Original& original, const Log& log);

/// Whether the replica has leapt, for damage, to a sequence in (`after`, `until`].
[[nodiscard]] bool has_leapt_damage(const Directory& directory, Sequence after, Sequence until);

}  // namespace fanwire::journal
