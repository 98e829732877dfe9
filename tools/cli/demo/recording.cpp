#include "demo/recording.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "demo/stop.hpp"
#include "fanwire/subscriber.hpp"
#include "feed/import_plan.hpp"
#include "feed/sessions.hpp"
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
  constexpr std::size_t lone_messages = 50'000;             // As many as the paced pass sends.
  feed::MoldPacker packer("DEMO");
  const auto close_packet = [&](std::size_t total) {
    recording.packets.push_back({recording.keep(packer.take()), source, destination});
    recording.totals.push_back(total);
  };
  std::size_t total = 0;
  for (const SentMessage& message : recording.messages) {
    if (total != 0 && total <= lone_messages) close_packet(total);
    while (!packer.add(message.payload)) close_packet(total);
    ++total;
  }
  close_packet(total);
}

feed::ImportPlan import_messages(Recording& recording, const feed::FileOptions& options) {
  constexpr std::string_view name = "imported";
  feed::ImportPlan plan;
  {
    Engine engine({.dir = options.dir, .log = options.log});
    feed::FileSource source(engine, name, {}, options);
    while (!source.done() && source.report().totals.messages <= messages_max) {
      throw_if_stopped();
      source.poll();
    }
    plan = source.plan();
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
  return plan;
}

struct PlacedPacket {
  std::size_t run = 0;  // Its session, or stretch between restarts, in order of appearance.
  std::uint64_t first = 0;
  std::uint32_t count = 0;
  port::Datagram datagram;
};

/// A live engine waits only briefly for a packet that is out of order, so they are sorted here.
std::vector<PlacedPacket> read_in_feed_order(Recording& recording, const feed::FileOptions& options,
                                             const feed::CapturePart& part) {
  // Enough of a shortened file to cover both of a feed's lines.
  const std::size_t wanted = recording.shortened ? 3 * messages_max : SIZE_MAX;
  port::CapturePort capture(port::InputFile(options.paths.front()), options.filter);
  feed::Sessions sessions(Recovered{});
  std::map<const feed::Session*, std::size_t> runs;
  std::vector<PlacedPacket> packets;
  for (std::size_t seen = 0; seen < wanted && !capture.exhausted();) {
    throw_if_stopped();
    for (const auto& [payload, source, destination, time, line] : capture.receive()) {
      feed::Packet packet;
      if (!part.lines.contains(destination) || !feed::parse_packet(payload, packet)) continue;
      seen += packet.count;
      const std::size_t run = runs.emplace(&sessions.of(packet), runs.size()).first->second;
      packets.push_back(
          {run, packet.first, packet.count, {recording.keep(payload), source, destination}});
    }
  }
  std::ranges::stable_sort(
      packets, {}, [](const PlacedPacket& packet) { return std::pair(packet.run, packet.first); });
  return packets;
}

void take_packets(Recording& recording, const std::vector<PlacedPacket>& packets) {
  std::size_t run = 0;
  std::uint64_t next = 0;
  std::size_t total = 0;
  for (const PlacedPacket& packet : packets) {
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
  Recording recording;
  const feed::ImportPlan plan = import_messages(recording, options);
  if (recording.messages.empty()) throw Error(options.paths.front().string() + " has no message");
  if (const auto* const capture = std::get_if<feed::CapturePart>(&plan.parts.front().content)) {
    take_packets(recording, read_in_feed_order(recording, options, *capture));
  } else {
    pack_as_mold(recording);
  }
  return recording;
}

}  // namespace fanwire::cli::demo
