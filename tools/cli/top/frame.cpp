#include "top/frame.hpp"

#include <algorithm>
#include <utility>

#include "escape.hpp"
#include "figures.hpp"
#include "metrics/catalog.hpp"

namespace fanwire::cli::top {
namespace {

struct Table {
  std::string heading;
  std::vector<Line> rows = {};
};

std::uint64_t counter(const StreamStat& stat, const std::string& name) {
  const auto found = stat.counters.find(name);
  return found == stat.counters.end() ? 0 : found->second;
}

/// Exact while it fits its column.
std::string total(std::uint64_t count) {
  return count < 10'000'000 ? std::to_string(count) : count_text(static_cast<double>(count));
}

/// How much a figure has grown since the reading before. An engine that restarts counts anew.
template <class Figure>
std::optional<std::uint64_t> growth(const StreamView& view, Figure figure) {
  if (!view.before || figure(view.now->stat) < figure(view.before->stat)) return std::nullopt;
  return figure(view.now->stat) - figure(view.before->stat);
}

bool has_grown(const StreamView& view, const std::string& name) {
  return growth(view, [&](const StreamStat& stat) { return counter(stat, name); }) > 0U;
}

template <class Figure>
std::string rate(const StreamView& view, Figure figure) {
  const auto grown = growth(view, figure);
  if (!grown) return "-";
  const std::chrono::duration<double> span = view.now->time - view.before->time;
  return count_text(static_cast<double>(*grown) / span.count());
}

Style alarm_if(bool condition) { return condition ? Style::alarm : Style::plain; }

/// What is wrong with a stream now, or else where it stands among relays.
std::pair<std::string, Style> state_of(const StreamView& view) {
  const StreamStat& stat = view.now->stat;
  const auto is_zero = [&](const std::string& name) {
    return stat.counters.contains(name) && counter(stat, name) == 0;
  };
  if (!stat.stalled.empty()) return {"stalled: " + escape_controls(stat.stalled), Style::alarm};
  if (is_zero("port_link_up")) return {"link down", Style::alarm};
  if (is_zero("relay_connected")) return {"no upstream", Style::alarm};
  if (counter(stat, "relay_cut_off") != 0) return {"cut off", Style::alarm};
  if (counter(stat, "cascade_shortfall_relays") != 0) return {"too few relays", Style::alarm};
  if (has_grown(view, "feed_gaps")) return {"gap", Style::alarm};
  if (has_grown(view, "port_dropped")) return {"dropping", Style::alarm};
  if (stat.counters.contains("relay_connected")) {
    return {"relay, lag " + total(counter(stat, "relay_lag")), Style::plain};
  }
  return {"ok", Style::plain};
}

Table stream_table(const Streams& streams, std::size_t width) {
  constexpr std::string_view row = "{:{}} {:>7} {:>11} {:>9} {:>5} {:>4} {:>6} {:>7}  {}";
  Table table{fmt::format(row, "STREAM", width, "MSG/S", "LAST SEQ", "UNFLUSHED", "SUBS", "PUBS",
                          "GAPS", "DROPPED", "STATE")};
  for (const auto& [name, view] : streams) {
    if (!view.now) continue;
    const StreamStat& stat = view.now->stat;
    const auto [state, style] = state_of(view);
    table.rows.push_back(
        {fmt::format(row, name, width, rate(view, [](const StreamStat& at) { return at.last_seq; }),
                     stat.last_seq, total(stat.last_seq - stat.durable_seq),
                     stat.subscribers.size(), stat.publishers, total(counter(stat, "feed_gaps")),
                     total(counter(stat, "port_dropped")), state),
         style});
  }
  for (const auto& [name, view] : streams) {
    if (view.now) continue;
    table.rows.push_back({fmt::format("{:{}} {}", name, width, escape_controls(view.trouble))});
  }
  if (streams.empty()) table.rows.push_back({"no streams"});
  return table;
}

Table line_table(const Streams& streams, std::size_t width) {
  constexpr std::string_view row = "{:{}} {:>7} {:>11} {:>9} {:>10} {:>14}  {}";
  Table table{
      fmt::format(row, "STREAM", width, "LINE", "PACKETS/S", "WINS", "LOST", "SILENCES", "STATE")};
  for (const auto& [stream, view] : streams) {
    if (!view.now) continue;
    const StreamStat& stat = view.now->stat;
    for (const auto& entry : stat.counters) {
      const std::string& name = entry.first;
      const auto line = metrics::as_line_counter(name);
      if (!line || line->figure != "packets") continue;
      const std::string prefix = name.substr(0, name.size() - line->figure.size());
      const bool silent = counter(stat, prefix + "silent") != 0;
      const bool losing = has_grown(view, prefix + "losses");
      table.rows.push_back(
          {fmt::format(row, stream, width, line->line,
                       rate(view, [&](const StreamStat& at) { return counter(at, name); }),
                       total(counter(stat, prefix + "wins")),
                       total(counter(stat, prefix + "losses")),
                       total(counter(stat, prefix + "silences")),
                       silent ? "silent" : (losing ? "losing" : "ok")),
           alarm_if(silent || losing)});
    }
  }
  return table;
}

Table subscriber_table(const Streams& streams, std::size_t width) {
  std::vector<std::pair<std::string_view, const SubscriberStat*>> all;
  for (const auto& [name, view] : streams) {
    if (!view.now) continue;
    for (const SubscriberStat& entry : view.now->stat.subscribers) all.emplace_back(name, &entry);
  }
  std::ranges::stable_sort(all, std::greater{}, [](const auto& item) { return item.second->lag; });

  constexpr std::string_view row = "{:{}} {:>7} {:>7} {:>9} {:>7}  {:{}}  {}";
  std::size_t from_width = std::string_view("pid 4194304").size();
  for (const auto& item : all) from_width = std::max(from_width, item.second->address.size());
  Table table{fmt::format(row, "STREAM", width, "LAG", "STATE", "FALLBACKS", "KEYS", "FROM",
                          from_width, "SUBSCRIBER")};
  for (const auto& [stream, entry] : all) {
    const std::uint64_t keys = entry->keys + entry->prefixes;
    std::string from = escape(entry->address);
    if (from.empty()) from = entry->pid != 0 ? fmt::format("pid {}", entry->pid) : "local";
    table.rows.push_back({fmt::format(row, stream, width, total(entry->lag), escape(entry->state),
                                      total(entry->fallbacks), keys == 0 ? "all" : total(keys),
                                      from, from_width, escape(entry->name)),
                          alarm_if(entry->fallbacks != 0 && entry->state == "replay")});
  }
  return table;
}

}  // namespace

std::vector<Line> compose(const Streams& streams, std::size_t height) {
  std::size_t width = std::string_view("STREAM").size();
  for (const auto& entry : streams) width = std::max(width, entry.first.size());
  std::vector<Table> tables{stream_table(streams, width), line_table(streams, width),
                            subscriber_table(streams, width)};
  std::erase_if(tables, [](const Table& table) { return table.rows.empty(); });

  // The tables take a row in turn, so that a long one cannot push another off the screen.
  const std::size_t headings_and_blanks = 2 * tables.size() - 1;
  std::size_t left = height - std::min(height, headings_and_blanks);
  std::vector<std::size_t> shares(tables.size());
  for (std::size_t before = 0; left != 0 && std::exchange(before, left) != left;) {
    for (std::size_t index = 0; index < tables.size() && left != 0; ++index) {
      if (shares[index] == tables[index].rows.size()) continue;
      ++shares[index];
      --left;
    }
  }

  std::vector<Line> lines;
  for (std::size_t index = 0; index < tables.size(); ++index) {
    auto& [heading, rows] = tables[index];
    const std::size_t share = shares[index];
    if (share < rows.size() && share > 1) {
      rows[share - 1] = {fmt::format("and {} more", rows.size() - share + 1)};
    }
    rows.resize(share);
    if (index != 0) lines.emplace_back();
    lines.push_back({std::move(heading), Style::heading});
    std::ranges::move(rows, std::back_inserter(lines));
  }
  lines.resize(std::min(lines.size(), height));
  return lines;
}

}  // namespace fanwire::cli::top
