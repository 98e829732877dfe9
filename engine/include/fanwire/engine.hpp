// Hosting streams in this process.
#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <thread>
#include <vector>

#include "fanwire/stream.hpp"
#include "fanwire/types.hpp"

namespace fanwire {
namespace stream {
struct Surroundings;
}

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
  /// CPUs for fan-out workers (see StreamOptions::workers), each of which takes the least used.
  /// Naming any makes `spin` the workers' default, whatever `cpu` is.
  std::vector<unsigned> worker_cpus = {};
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
  /// Threads that fan out in the sequencer's stead, each to a share of the pollers. With
  /// any, `publish` may return before keyed subscribers can read the message.
  unsigned workers = 0;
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
  /// Throws Error if the name is bad, another engine hosts it, it is a Replica, or the disk is
  /// full. Another thread may call it during `run`, which goes on meanwhile.
  Stream& open(std::string_view name, const StreamOptions& options = {});

  /// Closes one stream that `open` gave, in the same way. Throws Error if it cannot be flushed.
  void close(Stream& stream);

  /// Closes the streams now. Unlike the destructor, it throws Error if a journal cannot be flushed.
  void close();

  /// Pins the calling thread to EngineOptions::cpu, if that was given.
  void pin();

  /// Makes the calling thread the sequencer of every open stream, until `stop`.
  void run(std::span<Input* const> inputs = {});

  /// Ends `run`, now or as soon as it starts. Safe from any thread and from a signal handler.
  void stop() noexcept;

  // Any thread may call the rest, and so may an input while it is polled.

  /// Has `run` poll it too, until it is removed.
  void add(Input& input);
  /// Once this returns, it is polled no more. It may be one that was given to `run`.
  void remove(Input& input);
  /// Does `task` between two polls of `run` and on its thread, or at once if nothing runs. It waits
  /// for the task, and throws what that throws.
  void call(const std::function<void()>& task);
  /// Starts a thread that keeps off EngineOptions::cpu and takes no signals, as the engine's do.
  [[nodiscard]] std::thread start_thread(const char* name, std::function<void()> body) const;
  /// Ends a sleep of `run`, so that it polls again.
  void wake() noexcept;
  [[nodiscard]] const std::filesystem::path& dir() const noexcept;

 private:
  friend class Replica;
  [[nodiscard]] stream::Surroundings& surroundings() noexcept;

  struct Impl;
  std::unique_ptr<Impl> impl_;
};

[[nodiscard]] bool has_stream(std::string_view stream,
                              const std::filesystem::path& dir = default_dir());
/// Deletes a stream with its cursors, if it exists. Throws Error if an engine hosts it.
void delete_stream(std::string_view stream, const std::filesystem::path& dir = default_dir());

/// Pins the calling thread to a CPU, and its new memory to that CPU's NUMA node. Throws Error.
void pin_thread(unsigned cpu);

}  // namespace fanwire
