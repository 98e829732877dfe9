// Opens and closes a relay's replica, away from the thread that polls.
#pragma once

#include "fanwire/replica.hpp"
#include "relay/relay.hpp"

namespace fanwire::relay {

class Keeper {
 public:
  /// Opens the replica at once, if it exists. Throws Error.
  Keeper(Engine& engine, const RelayOptions& options);
  Keeper(const Keeper&) = delete;
  Keeper& operator=(const Keeper&) = delete;
  ~Keeper();

  /// Null before there is one, and while it is being opened.
  [[nodiscard]] Replica* replica() const noexcept { return offered_; }
  [[nodiscard]] bool has_opened() const noexcept { return has_opened_; }
  [[nodiscard]] bool busy() const noexcept { return thread_.joinable(); }
  [[nodiscard]] bool has_finished() const noexcept { return finished_; }

  /// Withdraws the replica, and starts to open it in line with `original`.
  void reopen(Original original);
  /// Once that has finished: offers whatever is open. Returns why it failed, if it did.
  [[nodiscard]] std::string conclude();

  /// Gives it to the gateway and the owner, if it is open. Throws Error.
  void offer();
  /// Takes it back.
  void withdraw();
  /// After `withdraw`, on any thread. Throws Error.
  void close();

 private:
  void open_as_it_is();

  Engine& engine_;
  const RelayOptions& options_;
  std::unique_ptr<Replica> replica_;
  Replica* offered_ = nullptr;
  bool has_opened_ = false;
  std::string failure_;
  std::atomic<bool> finished_{false};
  std::thread thread_;
};

}  // namespace fanwire::relay
