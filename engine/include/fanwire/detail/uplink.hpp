// Between a poller and whatever carries its remote subscriptions; see Remote.
#pragma once

#include <set>
#include <vector>

#include "fanwire/engine.hpp"
#include "fanwire/subscriber.hpp"

namespace fanwire::detail {

/// What one remote subscription has received, until its handlers have seen it. The messages are
/// laid out as the journal's, so that one loop delivers both. It grows to its largest load.
class Inbox {
 public:
  using Names = std::set<std::string, std::less<>>;

  /// The same key has the same id throughout a poller's subscriptions to the stream. Empty once
  /// there are too many.
  [[nodiscard]] virtual std::optional<KeyId> intern(std::string_view key) = 0;
  /// What is wanted now. The empty prefix is everything.
  [[nodiscard]] virtual const Names& keys() const noexcept = 0;
  [[nodiscard]] virtual const Names& prefixes() const noexcept = 0;

  [[gnu::always_inline]] void add(Sequence sequence, TimeNs time, KeyId key, Bytes payload) {
    const std::size_t stride = Record::stride_for(payload.size());
    if (used_ + stride > bytes_.size() || (sequence ^ run_sequence_) >> 32 != 0) [[unlikely]] {
      make_room(stride, sequence);
    }
    std::byte* const at = bytes_.data() + used_;
    auto* const record = reinterpret_cast<Record*>(at);
    record->head = static_cast<std::uint32_t>(payload.size());
    record->key = static_cast<std::uint32_t>(key);
    record->index = static_cast<std::uint32_t>(sequence);
    record->time = time;
    std::copy(payload.begin(), payload.end(), at + sizeof(Record));
    offsets_[count_++] = static_cast<std::uint32_t>(used_);
    used_ += stride;
  }
  /// The subscription has then come to the event's bookmark, if that is any further.
  void add(Event event);
  /// It has come there with nothing to deliver.
  void pass(const Bookmark& bookmark);

  /// Past all that has been added.
  [[nodiscard]] const Bookmark& reached() {
    end_run();
    return reached_;
  }
  /// Whether it holds a message or an event.
  [[nodiscard]] bool has_news() const noexcept { return count_ != 0 || !events_.empty(); }
  /// A poll may begin to fill only one that is empty.
  [[nodiscard]] bool empty() const noexcept { return count_ == 0 && items_.empty(); }

 protected:
  /// A run of messages, an event, or neither.
  struct Item {
    Bookmark after;
    std::uint32_t first = 0;  // In `offsets_` or, for an event, where its control's text is.
    std::uint32_t count = 0;
    std::optional<std::uint32_t> event = {};
  };

  Inbox() = default;
  ~Inbox() = default;

  void start_at(const Bookmark& bookmark) noexcept { reached_ = bookmark; }
  [[nodiscard]] std::span<const Item> items() {
    end_run();
    return items_;
  }
  [[nodiscard]] Delivery delivery_of(const Item& run, const std::uint64_t& tag,
                                     KeyNames names) const noexcept;
  [[nodiscard]] bool is_gap(const Item& item) const noexcept {
    return item.event && events_[*item.event].kind == Event::Kind::gap;
  }
  [[nodiscard]] Event take_event(const Item& item);
  void clear() noexcept;

 private:
  void make_room(std::size_t bytes, Sequence sequence);
  void end_run();
  void reach(const Bookmark& bookmark);

  std::size_t used_ = 0;
  std::size_t count_ = 0;
  Sequence run_sequence_ = 0;  // A run's messages share the high half of their sequences.
  std::vector<std::byte> bytes_;
  std::vector<std::uint32_t> offsets_;
  std::size_t run_first_ = 0;
  std::vector<Item> items_;
  std::vector<Event> events_;
  Bookmark reached_;
};

/// Carries one poller's subscriptions to one Remote. Only that poller's thread uses it.
class Uplink {
 public:
  /// One subscription, which lasts as long as this does.
  class Line {
   public:
    /// Each text, and whether it is now wanted.
    using Changes = std::vector<std::pair<std::string, bool>>;

    virtual ~Line() = default;
    /// The inbox already shows them. One `changed` event follows.
    virtual void change(const Changes& keys, const Changes& prefixes) = 0;
    virtual void set_paused(bool paused) = 0;
    [[nodiscard]] virtual std::string address() const = 0;
  };

  virtual ~Uplink() = default;

  /// It goes on from the inbox's bookmark, and may wait until it has put `subscribed` there, but
  /// touches no other inbox. The keys are the inbox's. Throws Error, as Poller::subscribe does.
  [[nodiscard]] virtual std::unique_ptr<Line> subscribe(std::string_view stream,
                                                        const SubscribeOptions& options,
                                                        Inbox& inbox) = 0;
  /// Does the I/O that is due, without waiting, and names the inboxes that it has filled.
  virtual std::span<Inbox* const> poll() = 0;
  /// Asked just before each sleep. The descriptor never changes.
  [[nodiscard]] virtual Input::Wakeup wakeup() = 0;
};

}  // namespace fanwire::detail
