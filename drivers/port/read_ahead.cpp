#include "port/read_ahead.hpp"

#include <array>
#include <condition_variable>
#include <cstring>
#include <mutex>

#include "base/threads.hpp"

namespace fanwire::port {
namespace {

class ReadAhead final : public ByteSource {
 public:
  explicit ReadAhead(std::unique_ptr<ByteSource> source)
      : source_(std::move(source)),
        bytes_read_(source_->bytes_read()),
        thread_(base::start_thread("fw-unpack", [this] { run(); })) {}

  ~ReadAhead() override {
    change([this] { stopped_ = true; });
    thread_.join();
  }

  std::size_t read(std::span<std::byte> space) override {
    if (rest_.empty() && !take_block()) return 0;
    const std::size_t count = std::min(space.size(), rest_.size());
    std::memcpy(space.data(), rest_.data(), count);
    rest_ = rest_.subspan(count);
    if (rest_.empty()) change([this] { ++emptied_; });
    return count;
  }

  [[nodiscard]] std::uint64_t bytes_read() const override { return bytes_read_; }
  [[nodiscard]] std::string fault() const override { return source_->fault(); }

 private:
  struct Block {
    std::vector<std::byte> bytes = std::vector<std::byte>(InputFile::peek_bytes_max);
    std::size_t size = 0;
    std::uint64_t bytes_read = 0;
  };

  template <class Change>
  void change(const Change& make) {
    {
      const std::scoped_lock lock(mutex_);
      make();
    }
    changed_.notify_one();
  }

  /// False at the end, which comes after all that was read before a failure.
  bool take_block() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return filled_ != emptied_ || ended_; });
    if (filled_ == emptied_) {
      if (failure_) std::rethrow_exception(failure_);
      return false;
    }
    const Block& block = blocks_[emptied_ % blocks_.size()];
    rest_ = Bytes(block.bytes).first(block.size);
    bytes_read_ = block.bytes_read;
    return true;
  }

  void run() {
    for (bool more = true; more;) {
      {
        std::unique_lock lock(mutex_);
        changed_.wait(lock, [this] { return filled_ - emptied_ < blocks_.size() || stopped_; });
        if (stopped_) return;
      }
      Block& block = blocks_[filled_ % blocks_.size()];
      more = fill(block);
      change([&] {
        if (block.size != 0) ++filled_;
        ended_ = !more;
      });
    }
  }

  /// False at the end.
  bool fill(Block& block) {
    try {
      for (block.size = 0; block.size != block.bytes.size();) {
        const std::size_t count = source_->read(std::span(block.bytes).subspan(block.size));
        block.bytes_read = source_->bytes_read();
        if (count == 0) return false;
        block.size += count;
      }
      return true;
    } catch (...) {
      failure_ = std::current_exception();
      return false;
    }
  }

  // The thread's, until `ended_`.
  std::unique_ptr<ByteSource> source_;
  std::exception_ptr failure_;

  // The reader's.
  Bytes rest_;
  std::uint64_t bytes_read_;

  std::array<Block, 8> blocks_;  // Those from `emptied_` up to `filled_` are the reader's.
  std::mutex mutex_;
  std::condition_variable changed_;
  std::uint64_t filled_ = 0;
  std::uint64_t emptied_ = 0;
  bool ended_ = false;
  bool stopped_ = false;
  std::thread thread_;
};

}  // namespace

std::unique_ptr<ByteSource> read_ahead(std::unique_ptr<ByteSource> source) {
  return std::make_unique<ReadAhead>(std::move(source));
}

}  // namespace fanwire::port
