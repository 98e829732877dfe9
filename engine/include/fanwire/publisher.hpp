// Publishing to a stream that another process hosts.
#pragma once

#include <chrono>
#include <cstring>
#include <memory>

#include "fanwire/types.hpp"

namespace fanwire {

struct PublisherOptions {
  std::filesystem::path dir = default_dir();
  /// How long a call waits for a lost or silent engine before it gives Status::no_engine.
  std::chrono::milliseconds patience = std::chrono::seconds(10);
};

/// Writes to a ring of its own, which the engine copies into the journal. If the engine restarts,
/// what it had not journalled is sent again, without duplicates. One thread at a time may call it.
class Publisher {
 public:
  /// Messages that the engine sees together, at `commit` or when the batch is destroyed.
  class Batch {
   public:
    Batch(const Batch&) = delete;
    Batch& operator=(const Batch&) = delete;
    ~Batch() { commit(); }

    Status publish(std::string_view key, Payload payload) noexcept {
      return claim(key, payload.bytes.size(), [&](std::span<std::byte> space) {
        if (!space.empty()) std::memcpy(space.data(), payload.bytes.data(), space.size());
      });
    }

    /// Calls `fill(std::span<std::byte>)` to write `size` bytes in the ring itself.
    template <class Fill>
    Status claim(std::string_view key, std::size_t size, Fill&& fill) {
      std::byte* space = nullptr;
      const Status status = publisher_.reserve(key, size, space);
      if (status != Status::ok) return status;
      fill(std::span<std::byte>(space, size));
      publisher_.append(key, size);
      return Status::ok;
    }

    void commit() noexcept { publisher_.commit(); }

   private:
    friend class Publisher;
    explicit Batch(Publisher& publisher) noexcept : publisher_(publisher) {}
    Publisher& publisher_;
  };

  /// Throws Error if no engine hosts the stream, or if it takes no publishers.
  explicit Publisher(std::string_view stream, const PublisherOptions& options = {});
  Publisher(Publisher&& other) noexcept;
  Publisher& operator=(Publisher&& other) noexcept;
  /// Flushes. Call `flush` first to learn the outcome.
  ~Publisher();

  /// Hands a message over, waiting only if the ring is full.
  Status publish(std::string_view key, Payload payload) noexcept {
    return batch().publish(key, payload);
  }

  template <class Fill>
  Status claim(std::string_view key, std::size_t size, Fill&& fill) {
    return batch().claim(key, size, fill);
  }

  [[nodiscard]] Batch batch() noexcept { return Batch(*this); }

  /// Waits until all that was handed over is in the journal: under Sync::always, on the disk.
  Status flush() noexcept;

  /// 1 MiB, or less if the stream has an output that can carry no more.
  [[nodiscard]] std::size_t payload_max() const noexcept;

  /// How many messages were handed over, and how many of those (always the first) are journalled.
  [[nodiscard]] std::uint64_t published() const noexcept;
  [[nodiscard]] std::uint64_t journalled() const noexcept;

 private:
  Status reserve(std::string_view key, std::size_t size, std::byte*& space) noexcept;
  void append(std::string_view key, std::size_t size) noexcept;
  void commit() noexcept;

  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace fanwire
