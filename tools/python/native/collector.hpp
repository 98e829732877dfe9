// One subscription, read into batches without ever waiting. Python waits on its descriptor.
#pragma once

#include <unordered_map>
#include <variant>

#include "batch.hpp"
#include "fanwire/subscriber.hpp"

namespace fanwire::python {

/// Any thread may call it.
class Collector {
 public:
  struct Found {
    std::vector<std::variant<std::shared_ptr<Batch>, Event>> items;
    std::vector<std::string> new_keys;  ///< They continue the list that key indexes refer to.
    bool drained = false;               ///< Nothing more was ready, and the descriptor is armed.
  };

  Collector(std::string_view stream, const SubscribeOptions& options)
      : subscriber_(stream, options, Wait::descriptor) {}

  /// What is ready, in order, up to `messages_max` messages or some megabytes.
  [[nodiscard]] Found collect(std::size_t messages_max);

  /// Calls `use(Subscriber&)`.
  template <class Use>
  auto with_subscriber(Use use) {
    const std::scoped_lock lock(mutex_);
    return use(subscriber_);
  }

  [[nodiscard]] int descriptor() { return with_subscriber(std::mem_fn(&Poller::descriptor)); }
  [[nodiscard]] bool done() { return with_subscriber(std::mem_fn(&Poller::done)); }

  /// Leaves the descriptor readable, for a thread that waits on it.
  void close();

  [[nodiscard]] const std::shared_ptr<KeyList>& keys() const noexcept { return keys_; }

 private:
  static constexpr std::uint32_t unknown = ~0U;

  [[nodiscard]] std::uint32_t index_of_key(const Message& message, Found& found);
  [[nodiscard]] std::uint32_t learn_key(const Message& message, Found& found);

  std::mutex mutex_;
  Subscriber subscriber_;
  std::shared_ptr<KeyList> keys_ = std::make_shared<KeyList>();
  std::unordered_map<std::string, std::uint32_t> index_by_text_;
  // Ids hold only within one dictionary, and a new epoch may give them out again.
  std::vector<std::uint32_t> index_by_id_;
  const std::byte* dictionary_ = nullptr;
  // The last batch's size is the best guess at the next one's.
  std::size_t last_messages_ = 0;
  std::size_t last_bytes_ = 0;
};

}  // namespace fanwire::python
