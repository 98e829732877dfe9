// Keeps a replica of a stream that another host serves.
#pragma once

#include <memory>
#include <vector>

#include "fanwire/engine.hpp"
#include "fanwire/position.hpp"
#include "port/port.hpp"

namespace fanwire::gateway {
class Gateway;
}

namespace fanwire::relay {

struct RelayOptions {
  std::string stream = {};
  std::vector<port::Endpoint> upstreams = {};  ///< Tried in turn, for ever.
  std::filesystem::path secret_file = {};
  /// Of the path from upstream, if that is less than the port's: from 576 to 9000.
  std::optional<std::size_t> mtu = {};
  /// Where a new replica begins: `earliest`, `now` or a sequence. One that exists resumes.
  Position from = Position::earliest();
  StreamOptions journal = {};
  /// Serves the replica onward, if given: the relay adds it, tells of its upstream and removes it.
  gateway::Gateway* gateway = nullptr;
  Log log = {};  ///< By default, standard error.

  // A new replica opens only once upstream has answered, and a fork or a leap closes it and opens
  // it again. The constructor, `poll` and the destructor call these.
  std::function<void(Stream&)> on_open = {};
  std::function<void(Stream&)> on_close = {};
  /// Called from `poll` after each change of source, and each note.
  std::function<void(std::string_view name, std::uint64_t next_number)> on_source = {};
  std::function<void(std::string_view name, std::string_view value)> on_note = {};
};

struct RelayStatus {
  enum class State : std::uint8_t {
    connecting,
    catching_up,
    live,
    stalled,    ///< Its journal takes nothing, as on a full disk.
    unrelated,  ///< The last upstream that answered has another stream under that name.
  };
  State state = State::connecting;
  bool open = false;             ///< The replica exists, and is served.
  bool cut_off = true;           ///< It has heard no upstream of late that leads to the origin.
  port::Endpoint upstream = {};  ///< The one in use, if it is catching up or live.
  Sequence last_seq = 0;
  Sequence upstream_last_seq = 0;
  std::string trouble = {};  ///< What last went wrong, until it is connected again.
};

/// Nothing that an upstream does ends it: it logs the cause, serves what it holds and tries on.
///
///     const auto port = network->open_sender({.bulk = true});
///     Relay relay(engine, *port, {.stream = "ticks", .upstreams = {address}});
///     engine.add(relay);
///     engine.run();
class Relay final : public Input {
 public:
  /// On any thread, since only `poll` uses the port. The engine, the port and the gateway must
  /// outlive it. Throws Error for a stream that is an origin's or in use, or for a bad secret.
  Relay(Engine& engine, port::Port& port, RelayOptions options);
  Relay(const Relay&) = delete;
  Relay& operator=(const Relay&) = delete;
  /// On any thread: removes it from the engine's inputs, and then closes the replica.
  ~Relay() override;

  /// The same, but throws Error if the journal cannot be flushed. Only the destructor may follow.
  void close();

  std::size_t poll() override;
  [[nodiscard]] Wakeup wakeup() override;

  // Any thread may call these two, and neither waits for a poll.

  /// It stays with the upstream in use if that is among them, unless `move` and it is not first.
  void set_upstreams(std::vector<port::Endpoint> upstreams, bool move = false);
  [[nodiscard]] RelayStatus status() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace fanwire::relay
