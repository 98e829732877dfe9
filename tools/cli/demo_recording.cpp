#include "demo_recording.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "demo_stop.hpp"
#include "fanwire/subscriber.hpp"
#include "feed/packet.hpp"
#include "feed/synthetic_itch.hpp"
#include "port/capture_port.hpp"

namespace fanwire::cli::demo {
namespace {

void add_message(Recording& recording, std::string_view key, Bytes payload) {
  recording.messages.push_back({as_text(recording.keep(as_bytes(key))), recording.keep(payload)});
}

/// As an exchange would: one message to a packet at a calm pace, and full packets in a rush.
void pack_as_mold(Recording& recording) {
  constexpr port::Endpoint source{0xC0000201, 26477};       // 192.0.2.1, reserved for examples.
  constexpr port::Endpoint destination{0xE9FC0001, 26477};  // 233.252.0.1, likewise.
  feed::MoldPacker packer("DEMO");
  const auto close_packet = [&](std::size_t total) {
    recording.packets.push_back({recording.keep(packer.take()), source, destination});
    recording.totals.push_back(total);
  };
  std::size_t total = 0;
  for (const SentMessage& message : recording.messages) {
    if (total != 0 && total <= paced_packets_max) close_packet(total);
    while (!packer.add(message.payload)) close_packet(total);
    ++total;
  }
  close_packet(total);
}

void import_messages(Recording& recording, const feed::FileOptions& options) {
  constexpr std::string_view name = "imported";
  {
    Engine engine({.dir = options.dir, .log = options.log});
    feed::FileSource source(engine, name, {}, options);
    while (!source.done() && source.report().totals.messages <= messages_max) {
      throw_if_stopped();
      source.poll();
    }
    recording.complete = source.report().complete;
    recording.shortened = source.report().totals.messages > messages_max;
  }
  Subscriber(name, {.from = Position::earliest(), .until = Position::now(), .dir = options.dir})
      .run(
          [&](const Message& message) {
            if (message.sequence <= messages_max) {
              add_message(recording, message.key(), message.payload);
            }
          },
          [](const Event& event) {
            if (event.kind == Event::Kind::failed) throw Error(event.reason);
          });
}

/// Numbers the stretches over which a feed's numbers rise: sessions, and IEX-TP's restarts.
class Runs {
 public:
  std::size_t run_of(const feed::Packet& packet) {
    Session& session = sessions_[packet.session];
    const bool restarts = packet.first == 1 && session.begun && packet.send_time > session.newest;
    if (session.runs.empty() || restarts) {
      session.runs.emplace(session.runs.empty() ? 0 : packet.send_time, count_++);
      session.begun = false;
    }
    session.begun = session.begun || packet.end() > 1;
    session.newest = std::max(session.newest, packet.send_time);
    return std::prev(session.runs.upper_bound(packet.send_time))->second;
  }

 private:
  struct Session {
    std::map<TimeNs, std::size_t> runs;  // By first send time.
    TimeNs newest = 0;
    bool begun = false;
  };
  std::map<feed::SessionId, Session> sessions_;
  std::size_t count_ = 0;
};

struct PlacedPacket {
  std::size_t run = 0;
  std::uint64_t first = 0;
  std::uint32_t count = 0;
  port::Datagram datagram;
};

/// A live engine waits only briefly for a packet that is out of order, so they are sorted here.
std::vector<PlacedPacket> read_in_feed_order(Recording& recording, port::CapturePort& capture) {
  // Enough of a shortened file to cover both of a feed's lines.
  const std::size_t wanted = recording.shortened ? 3 * messages_max : SIZE_MAX;
  std::vector<PlacedPacket> packets;
  Runs runs;
  for (std::size_t seen = 0; seen < wanted && !capture.exhausted();) {
    throw_if_stopped();
    for (const port::Datagram& datagram : capture.receive()) {
      feed::Packet packet;
      if (!feed::parse_packet(datagram.payload, packet)) continue;
      seen += packet.count;
      packets.push_back(
          {runs.run_of(packet),
           packet.first,
           packet.count,
           {recording.keep(datagram.payload), datagram.source, datagram.destination}});
    }
  }
  std::ranges::stable_sort(
      packets, {}, [](const PlacedPacket& packet) { return std::pair(packet.run, packet.first); });
  return packets;
}

void take_packets(Recording& recording, port::CapturePort& capture) {
  std::size_t run = 0;
  std::uint64_t next = 0;
  std::size_t total = 0;
  for (const PlacedPacket& packet : read_in_feed_order(recording, capture)) {
    if (std::exchange(run, packet.run) != packet.run) next = 0;
    next = std::max(next, packet.first);
    const std::uint64_t end = std::max(next, packet.first + packet.count);
    if (recording.shortened && total + (end - next) > messages_max) break;
    total += end - std::exchange(next, end);
    recording.packets.push_back(packet.datagram);
    recording.totals.push_back(total);
  }
  if (recording.shortened) recording.messages.resize(total);
}

}  // namespace

Bytes Recording::keep(Bytes bytes) {
  constexpr std::size_t block_bytes = std::size_t{1} << 20;
  if (storage_.empty() || storage_.back().capacity() - storage_.back().size() < bytes.size()) {
    storage_.emplace_back().reserve(std::max(block_bytes, bytes.size()));
  }
  std::vector<std::byte>& block = storage_.back();
  block.insert(block.end(), bytes.begin(), bytes.end());
  return Bytes(block).last(bytes.size());
}

Recording record_synthetic_day() {
  Recording recording;
  feed::SyntheticItch day({.messages = messages_max});
  for (Bytes message = day.next(); !message.empty(); message = day.next()) {
    add_message(recording, day.key(), message);
  }
  pack_as_mold(recording);
  return recording;
}

Recording record_file(const feed::FileOptions& options) {
  const std::filesystem::path& path = options.paths.front();
  if (std::filesystem::is_other(path)) {
    throw Error(path.string() + " is not a regular file, and the demo must read it twice");
  }
  Recording recording;
  import_messages(recording, options);
  if (recording.messages.empty()) throw Error(path.string() + " holds no message to send");
  if (port::InputFile file(path); port::is_capture(file)) {
    port::CapturePort capture(std::move(file), options.filter);
    take_packets(recording, capture);
  } else {
    pack_as_mold(recording);
  }
  return recording;
}

}  // namespace fanwire::cli::demo
