#include "host/cascade_plane.hpp"

#include "fanwire/inspect.hpp"

namespace fanwire::host {

void CascadePlane::ClosePorts::operator()(StreamPorts* ports) const {
  engine->call([ports] { std::default_delete<StreamPorts>()(ports); });
}

void CascadePlane::carry(const std::string& stream,
                         const std::vector<cascade::Address>& upstreams) {
  if (upstreams.empty()) throw Error("a replica needs an upstream");
  const StreamConfig config{
      .name = stream, .options = host_.config.carried, .upstream = {upstreams, Position::now()}};
  Carried carried{{nullptr, {&host_.engine}}, nullptr};
  host_.engine.call(
      [&] { carried.ports.reset(std::make_unique<StreamPorts>(network_, config).release()); });
  carried.relay = std::make_unique<HostedRelay>(host_, config, *carried.ports);
  carried_.emplace(stream, std::move(carried));
}

void CascadePlane::repoint(const std::string& stream,
                           const std::vector<cascade::Address>& upstreams, bool move) {
  const auto found = carried_.find(stream);
  if (found != carried_.end()) found->second.relay->relay().set_upstreams(upstreams, move);
}

void CascadePlane::drop(const std::string& stream) {
  volumes_.erase(stream);
  if (carried_.erase(stream) != 0) delete_stream(stream, host_.engine.dir());
}

void CascadePlane::move_subscribers(const std::string& stream,
                                    const std::vector<cascade::Address>& to) {
  host_.gateway->move_subscribers(stream, to);
}

// Retention makes the journal's own size no running total, but it does give the mean record.
std::uint64_t CascadePlane::bytes_up_to(const std::string& stream, Sequence last) {
  Volume& volume = volumes_.try_emplace(stream, Volume{last}).first->second;
  if (last <= volume.last) return volume.bytes;
  try {
    const Range range = read_range(stream, host_.engine.dir());
    const std::uint64_t held = std::max<std::uint64_t>(range.last_seq + 1 - range.first_seq, 1);
    volume = {last, volume.bytes + range.bytes / held * (last - volume.last)};
  } catch (const Error&) {  // A replica is being opened again. The next call counts these too.
  }
  return volume.bytes;
}

cascade::Figures CascadePlane::figures(const std::string& stream) {
  const gateway::Load load = host_.gateway->load(stream);
  cascade::Figures figures{.subscribers = static_cast<std::uint32_t>(load.subscribers),
                           .relays = static_cast<std::uint32_t>(load.relays)};
  host_.roster.with(stream, [&](const Stream& open) {
    figures.stream_id = open.id();
    figures.last_sequence = open.readable_sequence();
  });
  if (figures.stream_id != 0) figures.bytes = bytes_up_to(stream, figures.last_sequence);
  if (const auto found = carried_.find(stream); found != carried_.end()) {
    using State = relay::RelayStatus::State;
    const relay::RelayStatus status = found->second.relay->relay().status();
    const bool is_fed = status.state == State::live || status.state == State::catching_up;
    figures.flowing = status.open && is_fed && !status.cut_off;
    figures.stalled = status.state == State::stalled;
    figures.unrelated = status.state == State::unrelated;
    figures.upstream = status.upstream;
    figures.lag = std::max(status.upstream_last_seq, status.last_seq) - status.last_seq;
  }
  return figures;
}

void CascadePlane::set_counter(const std::string& stream, std::string_view name,
                               std::uint64_t value) {
  host_.roster.with(stream, [&](Stream& open) { open.counter(name).set(value); });
}

}  // namespace fanwire::host
