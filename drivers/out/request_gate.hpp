// Decides which MoldUDP64 requests are answered, and when. It has no I/O and no clock of its own.
#pragma once

#include <queue>

#include "feed/mold.hpp"
#include "out/clock.hpp"
#include "out/options.hpp"

namespace fanwire::out {

struct Request {
  feed::mold::Header wanted;
  port::Endpoint client;
};

/// A request just over the rate is delayed and not dropped, so a client that asks again after each
/// answer is paced, and does not have to time out.
class RequestGate {
 public:
  enum class Verdict : std::uint8_t { taken, malformed, refused, limited };

  /// So much of a quiet client's rate is saved up.
  static constexpr std::chrono::milliseconds burst{100};
  static constexpr std::size_t waiting_max = 4096;

  explicit RequestGate(const RequestOptions& options);

  [[nodiscard]] Verdict on_datagram(Bytes datagram, port::Endpoint source, Instant now);
  /// The next request whose turn has come.
  [[nodiscard]] std::optional<Request> take(Instant now);
  /// Says how long an answer took. A slow one counts for more, so that an address whose requests
  /// all need a seek gets only half of the server's time.
  void charge(port::Endpoint client, Duration took, Instant now);
  /// Requests that were over the rate, at once or after a charge.
  [[nodiscard]] std::uint64_t limited() const noexcept { return limited_; }
  [[nodiscard]] Instant next_deadline() const noexcept {
    return waiting_.empty() ? never : waiting_.top().due;
  }

 private:
  struct Waiting {
    Instant due;
    std::uint64_t arrival;
    Request request;

    bool operator<(const Waiting& other) const noexcept {
      return std::tie(due, arrival) > std::tie(other.due, other.arrival);
    }
  };

  [[nodiscard]] Instant& paid_at_of(port::Endpoint client) noexcept;

  std::vector<port::InterfaceAddress> allowed_;
  Duration interval_;
  // When the answers so far will have been earned: for each hash of an address, and for all.
  std::vector<Instant> paid_at_;
  Instant all_paid_at_;
  std::priority_queue<Waiting> waiting_;
  std::uint64_t arrivals_ = 0;
  std::uint64_t limited_ = 0;
};

}  // namespace fanwire::out
