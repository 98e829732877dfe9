// Sends a stream's new messages as MoldUDP64, on a thread of its own.
#pragma once

#include "out/conduit.hpp"
#include "out/mold_downstream.hpp"

namespace fanwire::out {

class MoldSender final : private PacketSink {
 public:
  /// Throws Error.
  MoldSender(Context& context, const Start& start);

  [[nodiscard]] Conduit& conduit() noexcept { return conduit_; }
  [[nodiscard]] const Worker& worker() const noexcept { return worker_; }

 private:
  std::byte* slot() override { return conduit_.slot(); }
  void push(std::size_t size, std::uint16_t messages) override;
  void refuse(const Place& place, std::size_t size) override;

  bool turn();

  Context& context_;
  Counter& packets_;
  Counter& messages_;
  Counter& too_large_;
  Counter& left_out_;
  Reader reader_;
  Conduit conduit_;
  MoldDownstream downstream_;
  Worker worker_;
};

}  // namespace fanwire::out
