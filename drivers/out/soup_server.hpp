// Accepts SoupBinTCP connections and their logins, on a thread of its own.
#pragma once

#include <list>

#include "out/soup_client.hpp"

namespace fanwire::out {

/// Throws Error if a server could not listen there now. One starts only with its stream, which for
/// a relay can be much later.
void check_can_listen(port::Endpoint endpoint);

class SoupServer {
 public:
  /// Connections that have not logged in, if descriptors allow. One more drops the oldest.
  static constexpr std::size_t newcomers_max = 256;

  /// Throws Error.
  SoupServer(Context& context, Catalog& catalog);

  [[nodiscard]] port::Endpoint endpoint() const noexcept { return endpoint_; }
  /// Ring its bell after a notice, or a change to Context::closing_at.
  [[nodiscard]] const Worker& worker() const noexcept { return worker_; }

 private:
  struct Newcomer {
    std::unique_ptr<SoupConnection> connection;
    Instant turn_away_at = never;  // Set once it has logged in.
  };

  bool turn();
  void accept(Instant now);
  /// False once it is no newcomer any more.
  bool attend(Newcomer& newcomer, bool readable, Instant now);
  void pass_news_on();

  Context& context_;
  Catalog& catalog_;
  SoupTally tally_;
  base::Fd listener_;
  port::Endpoint endpoint_;
  std::size_t clients_max_;
  std::size_t newcomers_max_;
  Instant accept_at_;
  Bell departures_;
  std::list<Newcomer> newcomers_;
  std::list<SoupClient> clients_;
  std::vector<pollfd> watched_;
  std::pair<std::uint64_t, Sequence> passed_on_;
  Worker worker_;
};

}  // namespace fanwire::out
