// Engines and publishers that any thread may call, and whose waits can be interrupted.
#pragma once

#include <atomic>
#include <mutex>
#include <optional>

#include "fanwire/engine.hpp"
#include "fanwire/publisher.hpp"

namespace fanwire::python {

/// A key or a payload for each message: either listed, or evenly spaced, as an array's rows are.
struct Cells {
  const std::string_view* listed = nullptr;
  std::string_view first = {};
  std::size_t stride = 0;
  bool padded = false;  ///< With zeros, as NumPy's strings are.

  [[nodiscard]] std::string_view operator[](std::size_t index) const noexcept {
    if (listed != nullptr) return listed[index];
    std::string_view cell(first.data() + index * stride, first.size());
    while (padded && cell.ends_with('\0')) cell.remove_suffix(1);
    return cell;
  }
};

struct Outgoing {
  std::size_t count = 0;
  Cells keys = {};
  Cells payloads = {};
  std::span<const TimeNs> times = {};  ///< None for now, one for all, or one for each.
};

/// Called now and then during a wait, with no lock held. It throws to end the wait.
using CheckSignals = void (*)();

class SharedEngine {
 public:
  explicit SharedEngine(EngineOptions options) : engine_(std::move(options)) {}

  /// Returns a number that stands for the stream in the calls below.
  [[nodiscard]] std::size_t open(std::string_view name, const StreamOptions& options);
  /// With one delivery. Throws Error at the first that is refused.
  void publish(std::size_t stream, const Outgoing& messages);
  void flush(std::size_t stream);
  [[nodiscard]] Sequence last_sequence(std::size_t stream);

  void run(CheckSignals check_signals);
  void stop() noexcept;
  void close();

 private:
  /// Throws Error if it is closed.
  [[nodiscard]] std::unique_lock<std::mutex> take_turn();

  std::mutex mutex_;
  std::mutex
      queue_;  // Held while waiting for `mutex_`, so that `run` cannot take it straight back.
  Engine engine_;
  std::vector<Stream*> streams_;
  bool closed_ = false;
  std::atomic<bool> running_{false};
  std::atomic<bool> stopping_{false};
};

class SharedPublisher {
 public:
  SharedPublisher(std::string_view stream, PublisherOptions options);

  void publish(const Outgoing& messages, CheckSignals check_signals);
  void flush(CheckSignals check_signals);
  /// Without a flush.
  void close();

  [[nodiscard]] std::uint64_t published();
  [[nodiscard]] std::uint64_t journalled();

 private:
  template <class Attempt>
  void persist(Attempt attempt, CheckSignals check_signals);

  std::mutex mutex_;
  std::chrono::milliseconds patience_;
  std::optional<Publisher> publisher_;
  std::uint64_t published_at_close_ = 0;
  std::uint64_t journalled_at_close_ = 0;
};

}  // namespace fanwire::python
