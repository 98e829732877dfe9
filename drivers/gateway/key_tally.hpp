// Counts a subscription's distinct keys and prefixes, at 8 bytes each.
#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <vector>

namespace fanwire::gateway {

class KeyTally {
 public:
  void change(std::span<const std::string> texts, bool prefixes, bool add) {
    std::vector<std::size_t> named;
    for (const std::string& text : texts) {
      named.push_back(std::hash<std::string>()(text) + (prefixes ? 1 : 0));
    }
    std::ranges::sort(named);
    named.erase(std::ranges::unique(named).begin(), named.end());
    std::vector<std::size_t> held;
    held.reserve(hashes_.size() + (add ? named.size() : 0));
    if (add) {
      std::ranges::set_union(hashes_, named, std::back_inserter(held));
    } else {
      std::ranges::set_difference(hashes_, named, std::back_inserter(held));
    }
    hashes_ = std::move(held);
  }

  [[nodiscard]] std::size_t size() const noexcept { return hashes_.size(); }

 private:
  std::vector<std::size_t> hashes_;  // In order.
};

}  // namespace fanwire::gateway
