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
    total("workers_overrun", "workers_overrun", "Times that retention overtook a fan-out worker."),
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

    gauge("link_subscribers", "link_subscribers", "Remote subscribers now."),
    gauge("link_relays", "link_relays", "Relays that this host feeds now."),
    total("link_messages", "link_messages", "Messages sent to all receivers."),
    total("link_bytes", "link_sent_bytes", "Bytes sent to all receivers."),
    total("link_datagrams", "link_datagrams", "Datagrams of data, without repairs."),
    total("link_heartbeats", "link_heartbeats", "Heartbeats sent."),
    total("link_acks", "link_acks", "Acknowledgements received."),
    total("link_naks", "link_naks", "Acknowledgements that named holes."),
    total("link_repairs", "link_repairs", "Datagrams sent again."),
    total("link_repairs_capped", "link_repairs_capped", "Times that the cap made repairs wait."),
    total("link_redirects", "link_redirects", "Receivers sent upstream for older history."),
    total("link_garbage", "link_garbage_datagrams", "Datagrams that could not be read or authenticated."),
    total("link_repeats", "link_repeated_datagrams", "Duplicated or replayed datagrams."),
    total("link_unsent", "link_unsent_datagrams", "Datagrams that the whole gateway could never send."),
    total("link_cookies", "link_cookies", "Cookies that the whole gateway has issued."),
    total("link_admitted", "link_admissions", "Connections that the whole gateway has admitted."),
    total("link_refusals", "link_refusals", "Requests that the whole gateway has refused."),
    total("link_other_versions", "link_other_versions", "Attempts to connect with another version of the protocol."),
    total("link_wrong_secrets", "link_wrong_secrets", "Attempts to connect with the wrong secret, or with none."),
    total("link_bad_cookies", "link_bad_cookies", "Cookies that were forged, stale or used before."),
    total("link_resets", "link_resets", "Datagrams of connections that the gateway does not know."),

    gauge("relay_connected", "relay_connected", "1 while the relay has an upstream."),
    gauge("relay_cut_off", "relay_cut_off", "1 while no live upstream has been heard of late."),
    gauge("relay_lag", "relay_lag_messages", "Messages that the upstream has and the relay lacks."),
    gauge("relay_hops", "relay_hops", "Links between the origin and the relay."),
    total("relay_messages", "relay_messages", "Messages journalled from upstream."),
    total("relay_bytes", "relay_received_bytes", "Bytes received from upstream."),
    total("relay_missed", "relay_missed_datagrams", "Datagrams from upstream that needed repair."),
    total("relay_garbage", "relay_garbage_datagrams", "Datagrams that could not be read or authenticated."),
    total("relay_connects", "relay_connects", "Times that an upstream was joined."),
    total("relay_failures", "relay_failures", "Attempts and connections that failed."),
    total("relay_redirects", "relay_redirects", "Times that the relay was sent to another upstream."),
    total("relay_loops", "relay_loops", "Upstreams refused because they would form a loop."),
    total("relay_forks", "relay_forks", "Times that records were set aside, as the origin's history had forked."),
    total("relay_leapt", "relay_leapt_messages", "Messages that no upstream had any more."),

    gauge("cascade_etcd_up", "cascade_etcd_up", "1 while the node holds its lease in etcd."),
    gauge("cascade_is_planner", "cascade_is_planner", "1 on the node that plans."),
    gauge("cascade_streams", "cascade_streams", "Streams that the node serves in the cascade."),
    total("cascade_malformed", "cascade_malformed_records", "Records in etcd that were ignored."),
    gauge("cascade_tier", "cascade_tier", "The relay's tier for the stream, from 1; 0 while it drains."),
    gauge("cascade_relays", "cascade_relays", "Relays in the stream's plan."),
    gauge("cascade_shortfall_relays", "cascade_shortfall_relays", "Relays that the plan wants and the pool lacks."),
    gauge("cascade_shortfall_subscribers", "cascade_shortfall_subscribers", "Subscribers beyond what the tree's fan-out allows."),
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
