#include "out/request_server.hpp"

#include <fmt/core.h>

#include <bit>

namespace fanwire::out {

RequestServer::RequestServer(Context& context, Catalog& catalog)
    : context_(context),
      catalog_(catalog),
      answered_(context.stream.counter("mold_requests_answered")),
      unanswered_(context.stream.counter("mold_requests_unanswered")),
      malformed_(context.stream.counter("mold_requests_malformed")),
      refused_(context.stream.counter("mold_requests_refused")),
      limited_(context.stream.counter("mold_requests_limited")),
      gate_(*context.options.requests),
      answers_(context, catalog, worker_),
      conduit_(*context.options.requests->port, context.options.ports_are_polled, true, worker_,
               context.stream.counter("mold_requests_unsent")) {
  context.keep_running(worker_, "fanwire-answer", [this] {
    turn();
    return true;
  });
}

void RequestServer::admit(Bytes datagram, port::Endpoint source, Instant now) {
  using Verdict = RequestGate::Verdict;
  const Verdict verdict = gate_.on_datagram(datagram, source, now);
  if (verdict == Verdict::malformed) malformed_.add();
  if (verdict != Verdict::refused) return;
  refused_.add();
  // Each line needs the total to have doubled, so strangers cannot flood the log.
  if (std::has_single_bit(refused_.value())) {
    context_.log(fmt::format("a request from {} is ignored: it is in no allowed network",
                             to_string(source)));
  }
}

void RequestServer::answer(const Request& request) {
  std::byte* const packet = conduit_.slot();
  const Instant start = Clock::now();
  const std::size_t size = answers_.write(request.wanted, packet);
  gate_.charge(request.client, Clock::now() - start, start);
  if (size == 0) return unanswered_.add();
  answered_.add();
  conduit_.push(size, request.client);
  conduit_.flush();  // The next may need a seek.
}

void RequestServer::turn() {
  const Instant now = Clock::now();
  const std::size_t received = conduit_.receive(
      [&](Bytes datagram, port::Endpoint source) { admit(datagram, source, now); });
  while (const std::optional<Request> request = gate_.take(now)) answer(*request);
  limited_.set(gate_.limited());
  const Instant tend_at = catalog_.tend(now);
  if (received == 0) conduit_.await_datagram(std::min(tend_at, gate_.next_deadline()));
}

}  // namespace fanwire::out
