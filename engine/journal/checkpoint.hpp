// The files `checkpoint` and `keys`, which spare a start from reading the whole journal and keep
// what retention would remove.
#pragma once

#include <optional>

#include "journal/summary.hpp"

namespace fanwire::journal {

class Checkpoint {
 public:
  explicit Checkpoint(const Directory& directory) : directory_(directory) {}

  /// Fills a new dictionary, or goes on with that of the last call. Empty if either file is missing
  /// or damaged.
  [[nodiscard]] std::optional<Summary> load(KeyDictionary& keys);
  /// After `load`: the next sequence by the checkpoint, even one that lacked its keys; or else 1.
  [[nodiscard]] Sequence promised() const noexcept { return promised_; }
  /// After `load`: whether an engine has stored another since.
  [[nodiscard]] bool replaced() const;
  /// All that `summary` covers must be on the disk. Call `load` first.
  void store(const Summary& summary, const KeyDictionary& keys);

  /// A replica's segments hold no epochs, so it keeps a second copy for a lost checkpoint.
  [[nodiscard]] std::vector<Epoch> replica_epochs() const;
  void store_replica_epochs(std::span<const Epoch> epochs) const;

 private:
  const Directory& directory_;
  base::Fd loaded_;
  Sequence promised_ = 1;
  std::uint32_t stored_key_count_ = 1;
  std::size_t stored_key_bytes_ = 0;
  bool keys_flushed_ = false;
};

}  // namespace fanwire::journal
