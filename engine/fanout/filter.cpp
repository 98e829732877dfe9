#include "fanout/filter.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace fanwire::fanout {
namespace {

constexpr char key_tag = 'k';
constexpr char prefix_tag = 'p';

void append_sized(std::string& out, std::string_view text) {
  out += static_cast<char>(text.size());
  out += text;
}

std::vector<std::string_view> sorted_with_tag(std::string_view encoded, char tag) {
  std::vector<std::string_view> found;
  while (!encoded.empty()) {
    const std::size_t size = encoded.size() < 2 ? 0 : static_cast<unsigned char>(encoded[1]);
    if (encoded.size() < 2 + size) base::fail("the list of keys is cut short");
    if (encoded[0] == tag) found.push_back(encoded.substr(2, size));
    encoded.remove_prefix(2 + size);
  }
  if (!std::is_sorted(found.begin(), found.end())) std::sort(found.begin(), found.end());
  found.erase(std::unique(found.begin(), found.end()), found.end());
  return found;
}

}  // namespace

void Filter::encode_key(std::string& encoded, std::string_view key) {
  append_sized(encoded += key_tag, key);
}

void Filter::encode_prefix(std::string& encoded, std::string_view prefix) {
  append_sized(encoded += prefix_tag, prefix);
}

Filter::Filter(std::string_view encoded, const journal::KeyDictionary& dictionary)
    : resolved_(dictionary.size()) {
  for (const std::string_view prefix : sorted_with_tag(encoded, prefix_tag)) {
    if (!has_prefix_of(prefix)) prefixes_.emplace_back(prefix);
  }
  if (everything()) return;
  const auto keys = sorted_with_tag(encoded, key_tag);
  key_count_ = keys.size();
  for (const std::string_view key : keys) {
    if (key.empty() || has_prefix_of(key)) continue;
    const auto id = static_cast<std::uint32_t>(dictionary.find(key).value_or(KeyId{resolved_}));
    if (id < resolved_) {
      ids_.push_back(id);
    } else {
      unseen_offsets_.push_back(static_cast<std::uint32_t>(unseen_text_.size()));
      append_sized(unseen_text_, key);
    }
  }
  for (std::uint32_t id = 1; id < resolved_ && !prefixes_.empty(); ++id) {
    if (has_prefix_of(dictionary.name(id))) ids_.push_back(id);
  }
  ids_.shrink_to_fit();
  unseen_text_.shrink_to_fit();
  unseen_offsets_.shrink_to_fit();
}

void Filter::resolve(const journal::KeyDictionary& dictionary) {
  const std::uint32_t size = dictionary.size();
  if (everything() || (prefixes_.empty() && unseen_offsets_.empty())) resolved_ = size;
  for (; resolved_ < size; ++resolved_) {
    if (wants_new(dictionary.name(resolved_))) ids_.push_back(resolved_);
  }
}

std::string_view Filter::unseen_at(std::uint32_t offset) const noexcept {
  return {&unseen_text_[offset + 1], static_cast<unsigned char>(unseen_text_[offset])};
}

bool Filter::has_prefix_of(std::string_view key) const noexcept {
  const auto after = std::upper_bound(prefixes_.begin(), prefixes_.end(), key);
  return after != prefixes_.begin() && key.starts_with(*std::prev(after));
}

bool Filter::awaits(std::string_view key) const noexcept {
  const auto found = std::partition_point(unseen_offsets_.begin(), unseen_offsets_.end(),
                                          [&](std::uint32_t at) { return unseen_at(at) < key; });
  return found != unseen_offsets_.end() && unseen_at(*found) == key;
}

}  // namespace fanwire::fanout
