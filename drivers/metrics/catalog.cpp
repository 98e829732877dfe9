#include "metrics/catalog.hpp"

#include <algorithm>
#include <span>

namespace fanwire::metrics {
namespace {

struct Entry {
  std::string_view counter;
  Metric metric;
};

constexpr Entry total(std::string_view counter, std::string_view name, std::string_view help,
                      double scale = 1) {
  return {counter, {name, Kind::counter, help, scale}};
}

constexpr Entry gauge(std::string_view counter, std::string_view name, std::string_view help,
                      double scale = 1) {
  return {counter, {name, Kind::gauge, help, scale}};
}

constexpr double per_ns = 1e-9;

// One entry a line, as a table. Totals get "_total" added to their names.
// clang-format off
constexpr Entry plain[] = {
    total("disconnects", "subscriber_disconnects", "Subscriptions that have ended."),
    total("disconnect_ns", "subscriber_disconnect_seconds", "Time that ending them took from fan-out.", per_ns),
    total("rings_filled", "rings_filled", "Times that a subscriber's ring filled and it fell back to replay."),
    total("stale_identities_dropped", "stale_identities_dropped", "Identities of past subscribers cleared from the key tables."),
    total("replay_parks", "replay_parks", "Times that a replay waited for room in a ring."),
    total("subscribers_evicted", "subscribers_evicted", "Subscribers cut off for corrupting their rings."),
    total("publishers_malformed", "publishers_malformed", "Publishers cut off for corrupting their rings."),
    total("times_held", "times_held", "Times that the clock stepped back, and messages' time held."),

    total("feed_messages", "feed_messages", "Messages journalled from the feed."),
    total("feed_duplicates", "feed_duplicates", "Copies of messages that the feed had already brought."),
    total("feed_gaps", "feed_gaps", "Gaps in the feed that could not be filled."),
    total("feed_missing", "feed_missing_messages", "Messages in those gaps."),
    total("feed_late", "feed_late_messages", "Messages that came too late to place."),
    total("feed_malformed", "feed_malformed_packets", "Packets that could not be decoded."),
    total("feed_strays", "feed_stray_packets", "Packets of another session."),
    total("feed_wild", "feed_wild_packets", "Packets with an implausible number."),
    total("feed_sessions", "feed_sessions", "Sessions begun or resumed."),
    total("feed_requests", "feed_requests", "Requests sent for missing messages."),
    total("feed_recovered", "feed_recoveries", "Answers that brought a new message."),
    total("soup_logins", "feed_soup_logins", "Logins that the SoupBinTCP server accepted."),
    total("soup_disconnects", "feed_soup_disconnects", "Those logins that have ended."),

    total("port_frames", "port_frames", "Frames that arrived."),
    total("port_ignored", "port_ignored_frames", "Frames of other traffic."),
    total("port_malformed", "port_malformed_frames", "Frames with impossible headers."),
    total("port_bad_checksums", "port_bad_checksum_frames", "Frames with a wrong checksum."),
    total("port_fragments", "port_fragments", "Pieces of UDP datagrams."),
    total("port_overflowed", "port_overflowed_frames", "Frames for a port that was not being read."),
    total("port_unsent", "port_unsent_datagrams", "Datagrams that could never be sent."),
    total("port_dropped", "port_dropped_frames", "Frames lost for want of room in the sockets or the NIC."),
    gauge("port_link_up", "port_link_up", "1 while the port's link is up."),
    total("nic_dropped", "nic_dropped_frames", "Frames for which the whole NIC had no descriptor."),
    total("nic_pool_empty", "nic_pool_empty", "Times that the driver found no free buffer."),
    total("nic_receive_errors", "nic_receive_errors", "Damaged frames."),
    total("nic_send_errors", "nic_send_errors", "Failed sends."),
    total("nic_resets", "nic_resets", "Restarts that the driver asked for."),

    total("mold_out_packets", "mold_out_packets", "MoldUDP64 packets sent, with heartbeats."),
    total("mold_out_messages", "mold_out_messages", "Messages sent as MoldUDP64."),
    total("mold_out_left_out", "mold_out_left_out_messages", "Publishers' messages, which have no number in the feed's session."),
    total("mold_out_too_large", "mold_out_too_large_messages", "Messages that fit no packet."),
    total("mold_out_unsent", "mold_out_unsent_packets", "MoldUDP64 packets that could never be sent."),
    total("mold_requests_unsent", "mold_unsent_answers", "Answers that could never be sent."),
    gauge("soup_out_clients", "soup_out_clients", "SoupBinTCP clients now."),
    total("soup_out_logins", "soup_out_logins", "SoupBinTCP logins accepted."),
    total("soup_out_rejected", "soup_out_rejected_logins", "SoupBinTCP logins rejected."),
    total("soup_out_messages", "soup_out_messages", "Messages sent to all SoupBinTCP clients."),
};

// These follow "line_a_", "line_b_" and so on.
constexpr Entry of_a_line[] = {
    total("packets", "line_packets", "Datagrams on the line."),
    total("wins", "line_wins", "Datagrams that were the first to bring some message."),
    total("losses", "line_lost_messages", "Messages that the line skipped, whether or not they came another way."),
    total("silences", "line_silences", "Times that the line fell silent."),
    gauge("silent", "line_silent", "1 while the line is silent."),
};

/// The rest of a counter's name, after the entry's prefix, is the value of `label`.
struct Group {
  Entry entry;
  std::string_view label;
};

constexpr Group groups[] = {
    {total("driver_", "nic_driver_faults", "The NIC driver's own counts of errors and drops."), "name"},
    {total("mold_requests_", "mold_requests", "MoldUDP64 requests received."), "outcome"},
    {total("soup_out_", "soup_out_cut_connections", "SoupBinTCP connections that the server ended."), "cause"},
};
// clang-format on

constexpr Metric other{"other", Kind::untyped, "Figures with no metric of their own."};

const Metric* find(std::span<const Entry> entries, std::string_view counter) {
  const auto found = std::ranges::find(entries, counter, &Entry::counter);
  return found == entries.end() ? nullptr : &found->metric;
}

}  // namespace

std::optional<LineCounter> as_line_counter(std::string_view counter) {
  constexpr std::string_view prefix = "line_";
  if (!counter.starts_with(prefix)) return std::nullopt;
  const std::string_view rest = counter.substr(prefix.size());
  if (rest.size() < 3 || rest[0] < 'a' || rest[0] > 'z' || rest[1] != '_') return std::nullopt;
  return LineCounter{static_cast<char>(rest[0] - 'a' + 'A'), rest.substr(2)};
}

Series series_of(std::string_view counter) {
  if (const Metric* metric = find(plain, counter)) return {metric};
  if (const auto line = as_line_counter(counter)) {
    if (const Metric* metric = find(of_a_line, line->figure)) return {metric, "line", {line->line}};
  }
  for (const auto& [entry, label] : groups) {
    if (counter.starts_with(entry.counter)) {
      return {&entry.metric, label, std::string(counter.substr(entry.counter.size()))};
    }
  }
  return {&other, "name", std::string(counter)};
}

}  // namespace fanwire::metrics
