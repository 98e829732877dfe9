#include "feed/describe.hpp"

#include <fmt/compile.h>

#include "feed/calendar.hpp"
#include "feed/layouts.hpp"
#include "feed/notes.hpp"
#include "feed/sessions.hpp"

namespace fanwire::feed {
namespace {

void append_time_of_day(std::string& line, std::uint64_t seconds) {
  fmt::format_to(std::back_inserter(line), FMT_COMPILE("{:02}:{:02}:{:02}"), seconds / 3600,
                 seconds / 60 % 60, seconds % 60);
}

void append_value(std::string& line, Format format, Bytes field, std::endian order) {
  const auto out = std::back_inserter(line);
  const std::uint64_t value = number_in(field, order);
  switch (format) {
    case Format::text:
    case Format::symbol:
      append_printable(line, without_padding(as_text(field)));
      break;
    case Format::number:
      line += fmt::format_int(value).c_str();
      break;
    case Format::flags:
      fmt::format_to(out, FMT_COMPILE("{:#04x}"), value);
      break;
    case Format::price4: {
      // Only IEX's prices are wide enough to reach the sign bit, and those are signed.
      const bool negative = static_cast<std::int64_t>(value) < 0;
      const std::uint64_t amount = negative ? -value : value;
      if (negative) line += '-';
      fmt::format_to(out, FMT_COMPILE("{}.{:04}"), amount / 10'000, amount % 10'000);
      break;
    }
    case Format::price8:
      fmt::format_to(out, FMT_COMPILE("{}.{:08}"), value / 100'000'000, value % 100'000'000);
      break;
    case Format::time_of_day:
      append_time_of_day(line, value / second_ns);
      fmt::format_to(out, FMT_COMPILE(".{:09}"), value % second_ns);
      break;
    case Format::day_seconds:
      append_time_of_day(line, value);
      break;
    case Format::epoch_ns:
      line += format_time(static_cast<TimeNs>(value));
      break;
    case Format::epoch_seconds:
      line += format_time(static_cast<TimeNs>(value) * second_ns);
      break;
    case Format::reserved:
      break;
  }
}

void append_message(std::string& line, const Layout& layout, Bytes message, std::endian order) {
  line += layout.name;
  std::size_t offset = 1;
  for (const Field& field : layout.fields) {
    if (!field.name.empty()) {
      line.append(1, ' ').append(field.name).append(1, '=');
      append_value(line, field.format, message.subspan(offset, field.size), order);
    }
    offset += field.size;
  }
  if (offset < message.size()) line += fmt::format(" extra_bytes={}", message.size() - offset);
}

}  // namespace

FeedInfo feed_info(const notes::Notes& notes) {
  FeedInfo info{.itch = notes.contains(notes::itch),
                .iex = notes.contains(notes::iex),
                .time_zone = std::string(notes::find(notes, notes::time_zone))};
  notes::for_each_under(notes, notes::session, [&](std::string_view name, const std::string&) {
    info.sessions.emplace_back(name);
  });
  return info;
}

std::vector<std::string> find_sessions(const FeedInfo& feed, std::string_view text) {
  std::vector<std::string> found;
  for (const std::string& name : feed.sessions) {
    if (name == text) return {name};
    if (is_called(name, text)) found.push_back(name);
  }
  return found;
}

bool describe(const FeedInfo& feed, Bytes payload, std::string& line) {
  // A stream may have carried both. No ITCH type has the length of its IEX namesake.
  if (feed.itch && itch::is_known(payload)) {
    append_message(line, itch::layouts[itch::shape_of(payload[0]).layout], payload,
                   std::endian::big);
    return true;
  }
  if (feed.iex && iex::is_known(payload)) {
    append_message(line, iex::layouts[iex::shape_of(payload[0]).layout], payload,
                   std::endian::little);
    return true;
  }
  return false;
}

}  // namespace fanwire::feed
