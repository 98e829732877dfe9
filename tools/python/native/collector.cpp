#include "collector.hpp"

namespace fanwire::python {
namespace {

constexpr std::size_t collected_bytes_max = std::size_t{16} << 20;

/// Ends a poll, which the next one continues.
struct Full {};

}  // namespace

inline std::uint32_t Collector::index_of_key(const Message& message, Found& found) {
  const auto id = static_cast<std::size_t>(message.key_id);
  if (message.names.base == dictionary_ && id < index_by_id_.size() && index_by_id_[id] != unknown)
      [[likely]] {
    return index_by_id_[id];
  }
  return learn_key(message, found);
}

[[gnu::noinline]] std::uint32_t Collector::learn_key(const Message& message, Found& found) {
  if (std::exchange(dictionary_, message.names.base) != message.names.base) index_by_id_.clear();
  const auto [entry, is_new] = index_by_text_.try_emplace(
      std::string(message.key()), static_cast<std::uint32_t>(index_by_text_.size()));
  if (is_new) {
    const std::scoped_lock lock(keys_->mutex);
    keys_->texts.push_back(entry->first);
    found.new_keys.push_back(entry->first);
  }
  const auto id = static_cast<std::size_t>(message.key_id);
  if (id >= index_by_id_.size()) index_by_id_.resize(id + 1, unknown);
  return index_by_id_[id] = entry->second;
}

Collector::Found Collector::collect(std::size_t messages_max) {
  const std::scoped_lock lock(mutex_);
  Found found;
  Batch* batch = nullptr;
  std::size_t messages = 0;
  std::size_t bytes = 0;
  const auto on_message = [&](const Message& message) __attribute__((always_inline)) {
    if (batch == nullptr) [[unlikely]] {
      auto made = std::make_shared<Batch>(keys_, std::exchange(last_messages_, 0),
                                          std::exchange(last_bytes_, 0));
      batch = made.get();
      found.items.emplace_back(std::move(made));
    }
    batch->add(message.sequence, message.time, index_of_key(message, found), message.payload);
    bytes += message.payload.size();
    if (++messages >= messages_max || bytes >= collected_bytes_max) [[unlikely]] {
      throw Full();
    }
  };
  const auto on_event = [&](const Event& event) {
    batch = nullptr;
    if (event.kind != Event::Kind::gap) dictionary_ = nullptr;
    found.items.emplace_back(event);
  };
  try {
    while (subscriber_.poll(on_message, on_event) != 0) {
    }
    found.drained = true;
  } catch (const Full&) {
    found.drained = false;
  }
  last_messages_ = messages;
  last_bytes_ = bytes;
  return found;
}

void Collector::close() {
  const std::scoped_lock lock(mutex_);
  subscriber_.close();
  while (subscriber_.poll([](const Message&) {}, [](const Event&) {}) != 0) {
  }
  subscriber_.stop();
}

}  // namespace fanwire::python
