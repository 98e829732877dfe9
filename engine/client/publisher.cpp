#include "fanwire/publisher.hpp"

#include "client/publisher_link.hpp"
#include "ring/publish_ring.hpp"

namespace fanwire {

using ring::PublishRing;

class Publisher::Impl {
 public:
  Impl(std::string_view stream, const PublisherOptions& options)
      : patience_(options.patience),
        memory_(base::create_shared_memory("fanwire-publish", PublishRing::memory_bytes)),
        ring_(memory_),
        link_(options.dir, stream, memory_) {}
  ~Impl() {
    if (written_.messages != given_up_at_) static_cast<void>(flush());
  }

  Status reserve(std::string_view key, std::size_t size, std::byte*& space) noexcept {
    if (key.size() > key_bytes_max) return Status::key_too_long;
    if (size > payload_max()) return Status::payload_too_large;
    // Relaxed: a message that slips past a refusal only waits in the ring.
    if (ring_.header().refusal.load(std::memory_order_relaxed) != Status::ok) [[unlikely]] {
      if (const Status refusal = final_refusal(); refusal != Status::ok) return give_up(refusal);
    }
    const std::uint64_t word = PublishRing::word_for(key.size(), size);
    const std::uint64_t end = PublishRing::after(written_.bytes, word) + slack_bytes;
    if (end > limit_) [[unlikely]] {
      commit();  // It can move the start by less than a line, which the slack covers.
      const Status status = await(
          [&](ring::PublishCursor done) { return end <= done.bytes + PublishRing::capacity; });
      if (status != Status::ok) return status;
    }
    // Even a claim that is abandoned may have written there.
    if (PublishRing::after(written_.bytes, word) > zeroed_) zeroed_ = 0;
    space = ring_.at(written_.bytes) + PublishRing::payload_offset(word);
    return Status::ok;
  }

  void append(std::string_view key, std::size_t size) noexcept {
    const std::uint64_t word = PublishRing::word_for(key.size(), size);
    std::copy(key.begin(), key.end(),
              reinterpret_cast<char*>(ring_.at(written_.bytes)) + PublishRing::key_offset);
    if (written_.bytes == burst_) {
      first_word_ = word;
    } else {
      // Relaxed: the engine passes the burst's first word only after `commit`.
      ring_.word_at(written_.bytes).store(word, std::memory_order_relaxed);
    }
    last_ = written_.bytes;
    last_word_ = word;
    written_ = {PublishRing::after(written_.bytes, word), written_.messages + 1};
  }

  void commit() noexcept {
    if (written_.bytes == burst_) return;
    last_word_ |= PublishRing::ends_burst;
    written_.bytes = PublishRing::after(last_, last_word_);
    if (last_ == burst_) {
      first_word_ = last_word_;
    } else {
      ring_.word_at(last_).store(last_word_, std::memory_order_relaxed);
    }
    if (written_.bytes != zeroed_)
      ring_.word_at(written_.bytes).store(0, std::memory_order_relaxed);
    // order(publish): publishes the burst, and the zero at which the engine will stop.
    ring_.word_at(burst_).store(first_word_, std::memory_order_release);
    burst_ = written_.bytes;
    // Now, so that a next message of one line need not wait for a second line first.
    zeroed_ = burst_ + 64;
    ring_.word_at(zeroed_).store(0, std::memory_order_relaxed);
    if (link_.sequencer_sleeps()) ring_.header().sequencer_park.fence_and_wake(link_.event());
  }

  Status flush() noexcept {
    commit();
    return await([&](ring::PublishCursor done) { return done.messages == written_.messages; });
  }

  [[nodiscard]] std::size_t payload_max() const noexcept { return link_.payload_max(); }
  [[nodiscard]] std::uint64_t published() const noexcept { return written_.messages; }
  [[nodiscard]] std::uint64_t journalled() const noexcept {
    return ring_.header().journalled.load().messages;
  }

 private:
  /// For the padding at a burst's end, and the zeros after it.
  static constexpr std::uint64_t slack_bytes = 256;

  template <class Enough>
  Status await(Enough&& enough) noexcept {
    ring::PublishHeader& header = ring_.header();
    for (ring::PublishCursor seen = header.journalled.load();; seen = header.journalled.load()) {
      limit_ = seen.bytes + PublishRing::capacity;
      if (enough(seen)) return Status::ok;
      if (const Status refusal = final_refusal(); refusal != Status::ok) return give_up(refusal);
      const auto news = [&] {
        return header.journalled.load().bytes != seen.bytes || header.refusal != Status::ok;
      };
      if (!base::spin_until(news, base::spin_before_sleep) &&
          !header.publisher_park.await(news, base::SteadyClock::now() + patience_)) {
        return give_up(Status::no_engine);
      }
    }
  }

  /// After a refusal from here, `journalled` stands still until the next call.
  Status final_refusal() noexcept {
    ring::PublishHeader& header = ring_.header();
    if (const Status refusal = header.refusal; refusal != Status::disk_full) return refusal;
    header.try_asked = tries_ = std::max(tries_ + 1, 1U);
    header.sequencer_park.fence_and_wake(link_.event());
    const auto answered = [&] {
      return header.try_failed == tries_ || header.refusal != Status::disk_full;
    };
    const bool heard = header.publisher_park.await(answered, base::SteadyClock::now() + patience_);
    if (heard && header.try_failed == tries_) return header.refusal;
    header.try_asked = 0;
    return heard ? Status::ok : Status::no_engine;
  }

  /// The caller has been told, so the destructor need not wait all over again.
  Status give_up(Status status) noexcept {
    given_up_at_ = written_.messages;
    return status;
  }

  ring::PublishCursor written_;
  std::uint64_t burst_ = 0;  // Where the open burst starts.
  std::uint64_t first_word_ = 0;
  std::uint64_t last_ = 0;
  std::uint64_t last_word_ = 0;
  std::uint64_t zeroed_ = 0;
  std::uint64_t limit_ = PublishRing::capacity;
  std::uint64_t given_up_at_ = 0;
  std::uint32_t tries_ = 0;
  std::chrono::milliseconds patience_;
  base::Fd memory_;
  PublishRing ring_;
  client::PublisherLink link_;
};

Publisher::Publisher(std::string_view stream, const PublisherOptions& options)
    : impl_(std::make_unique<Impl>(stream, options)) {}
Publisher::Publisher(Publisher&& other) noexcept = default;
Publisher& Publisher::operator=(Publisher&& other) noexcept = default;
Publisher::~Publisher() = default;

Status Publisher::flush() noexcept { return impl_->flush(); }
std::size_t Publisher::payload_max() const noexcept { return impl_->payload_max(); }
std::uint64_t Publisher::published() const noexcept { return impl_->published(); }
std::uint64_t Publisher::journalled() const noexcept { return impl_->journalled(); }

Status Publisher::reserve(std::string_view key, std::size_t size, std::byte*& space) noexcept {
  return impl_->reserve(key, size, space);
}
void Publisher::append(std::string_view key, std::size_t size) noexcept {
  impl_->append(key, size);
}
void Publisher::commit() noexcept { impl_->commit(); }

}  // namespace fanwire
