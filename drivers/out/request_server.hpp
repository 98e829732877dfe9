// MoldUDP64's re-request server, on a thread of its own.
#pragma once

#include "out/answers.hpp"
#include "out/conduit.hpp"
#include "out/request_gate.hpp"

namespace fanwire::out {

class RequestServer {
 public:
  RequestServer(Context& context, Catalog& catalog);

  [[nodiscard]] Conduit& conduit() noexcept { return conduit_; }

 private:
  void turn();
  void admit(Bytes datagram, port::Endpoint source, Instant now);
  void answer(const Request& request);

  Context& context_;
  Catalog& catalog_;
  Counter& answered_;
  Counter& unanswered_;
  Counter& malformed_;
  Counter& refused_;
  Counter& limited_;
  RequestGate gate_;
  Answers answers_;
  Conduit conduit_;
  Worker worker_;
};

}  // namespace fanwire::out
