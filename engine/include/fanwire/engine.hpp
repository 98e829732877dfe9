// Hosting streams in this process.
#pragma once

#include <chrono>
#include <memory>
#include <optional>

#include "fanwire/stream.hpp"
#include "fanwire/types.hpp"

namespace fanwire {

/// What a polling loop does when it finds no work.
enum class Idle : std::uint8_t {
  adaptive,  ///< Spin, yield, then sleep until woken.
  spin,
};

struct EngineOptions {
  std::filesystem::path dir = default_dir();  ///< Holds one folder per stream.
  /// The sequencer's CPU, as the OS numbers it. The engine's other threads keep off it, and its
  /// memory comes from that NUMA node. Engine::run pins itself; otherwise call Engine::pin.
  std::optional<unsigned> cpu = {};
  std::optional<Idle> idle = {};  ///< By default `spin` if `cpu` is given, else `adaptive`.
  Log log = {};                   ///< By default, standard error.
};

/// When the oldest segments are deleted. A limit of 0 is none, so by default all is kept.
struct Retention {
  std::uint64_t bytes = 0;            ///< The records take more than this.
  std::uint64_t count = 0;            ///< This many messages would still be left.
  std::chrono::nanoseconds age = {};  ///< All of a segment was journalled this long ago.
  std::uint64_t free_bytes = 0;       ///< The disk has less than this left.

  /// Once a limit is hit, deleting goes on down to this. One at most may be set.
  struct TrimTo {
    std::uint64_t bytes = 0;
    std::uint64_t count = 0;
    std::chrono::nanoseconds age = {};
  };
  TrimTo trim_to = {};
};

/// Throws Error if `trim_to` has no limit to go with it, or is above the limit of its own kind.
void check(const Retention& retention);

enum class Sync : std::uint8_t {
  background,  ///< Messages are delivered at once, and reach the disk within seconds.
  always,      ///< They are delivered and acknowledged only once they are on the disk.
};

struct StreamOptions {
  std::size_t segment_bytes = std::size_t{64} << 20;
  /// Journal space to make ready at the start, for a burst that would outrun the disk.
  std::size_t prepare_bytes = 0;
  Retention retain = {};
  Sync sync = Sync::background;
  /// The first value of Stream::set_recorded_time.
  bool recorded_time = false;
  /// Lets other processes publish. The sequencer must then call Engine::run or Stream::poll.
  bool accept_publishers = false;
  /// Their larger messages are refused, as when an output could not carry them.
  std::size_t publisher_payload_max = payload_bytes_max;
};

/// Something that Engine::run polls on the sequencer's thread, such as a port with its decoder.
class Input {
 public:
  /// How an idle adaptive engine learns that the input has work again.
  struct Wakeup {
    int descriptor = -1;  ///< Readable when there is work.
    std::optional<std::chrono::nanoseconds> within = {};
  };

  virtual ~Input() = default;
  /// Does a bounded amount of work and says how much. An exception ends Engine::run.
  virtual std::size_t poll() = 0;
  /// Asked just before each sleep.
  [[nodiscard]] virtual Wakeup wakeup() = 0;
};

class Engine {
 public:
  explicit Engine(EngineOptions options = {});
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  /// Closes every stream: flushes its journal and frees its prepared space.
  ~Engine();

  /// Hosts a stream, creating it if it is new and recovering it if its last engine was killed.
  /// Throws Error if the name is bad, another engine hosts it, or the disk is full.
  Stream& open(std::string_view name, const StreamOptions& options = {});

  /// Closes the streams now. Unlike the destructor, it throws Error if a journal cannot be flushed.
  void close();

  /// Pins the calling thread to EngineOptions::cpu, if that was given.
  void pin();

  /// Makes the calling thread the sequencer of every open stream, until `stop`.
  void run(std::span<Input* const> inputs = {});

  /// Ends `run`, now or as soon as it starts. Safe from any thread and from a signal handler.
  void stop() noexcept;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

/// Pins the calling thread to a CPU, and its new memory to that CPU's NUMA node. Throws Error.
void pin_thread(unsigned cpu);

}  // namespace fanwire
