#pragma once

#include <array>
#include <memory>
#include <vector>

#include "fanwire/types.hpp"

namespace fanwire::remote {

/// From a peer's key ids to the subscriber's. It is in pages, since a subscription may want a few
/// keys of millions.
class KeyMap {
 public:
  void set(KeyId theirs, KeyId ours) {
    const auto id = static_cast<std::size_t>(theirs);
    if (id / page_keys >= pages_.size()) pages_.resize(id / page_keys + 1);
    std::unique_ptr<Page>& page = pages_[id / page_keys];
    if (!page) page = std::make_unique<Page>();
    (*page)[id % page_keys] = ours;
  }
  /// It must have been set.
  [[nodiscard]] KeyId operator[](KeyId theirs) const noexcept {
    const auto id = static_cast<std::size_t>(theirs);
    return (*pages_[id / page_keys])[id % page_keys];
  }

 private:
  static constexpr std::size_t page_keys = 256;
  using Page = std::array<KeyId, page_keys>;

  std::vector<std::unique_ptr<Page>> pages_;
};

}  // namespace fanwire::remote
