#include "out/request_gate.hpp"

namespace fanwire::out {
namespace {

using namespace std::chrono_literals;

constexpr unsigned address_hash_bits = 12;
constexpr int full_rate_clients = 10;
constexpr Duration delay_max = 10ms;

/// Whether an answer to it would reach one host's port.
bool is_unicast(port::Endpoint source) {
  constexpr std::uint32_t first_group = 0xE000'0000;
  return source.port != 0 && source.address != 0 && source.address < first_group;
}

}  // namespace

RequestGate::RequestGate(const RequestOptions& options)
    : allowed_(options.allowed),
      interval_(Duration(1s) / options.answers_per_second),
      paid_at_(std::size_t{1} << address_hash_bits) {}

RequestGate::Verdict RequestGate::on_datagram(Bytes datagram, port::Endpoint source, Instant now) {
  const auto holds_source = [&](const auto& network) { return network.contains(source.address); };
  if (!is_unicast(source) || std::ranges::none_of(allowed_, holds_source)) return Verdict::refused;
  if (datagram.size() != feed::mold::header_bytes) return Verdict::malformed;
  const feed::mold::Header wanted = feed::mold::read_header(datagram.data());
  if (wanted.number == 0 || wanted.count == 0) return Verdict::malformed;

  Instant& paid_at = paid_at_of(source);
  const Instant due = std::max(now, std::max(paid_at, all_paid_at_) - burst);
  if (due - now > delay_max + interval_ || waiting_.size() == waiting_max) {
    ++limited_;
    return Verdict::limited;
  }
  paid_at = std::max(paid_at, now) + interval_;
  all_paid_at_ = std::max(all_paid_at_, now) + interval_ / full_rate_clients;
  waiting_.push({due, arrivals_++, {wanted, source}});
  return Verdict::taken;
}

std::optional<Request> RequestGate::take(Instant now) {
  for (; next_deadline() <= now; ++limited_) {
    const Request request = waiting_.top().request;
    waiting_.pop();
    // Only charges since it was admitted can have put its address this far behind.
    if (paid_at_of(request.client) - burst - now <= 2 * (delay_max + interval_)) return request;
  }
  return std::nullopt;
}

void RequestGate::charge(port::Endpoint client, Duration took, Instant now) {
  constexpr Duration copy_max = 50us;
  if (took <= copy_max) return;
  // Bounded, so that a client that waits for each answer is still never dropped.
  Instant& paid_at = paid_at_of(client);
  paid_at = std::max(paid_at, now) + std::min(2 * took, delay_max);
}

Instant& RequestGate::paid_at_of(port::Endpoint client) noexcept {
  return paid_at_[client.address * 0x9E37'79B1U >> (32 - address_hash_bits)];
}

}  // namespace fanwire::out
