#include "feed/describe.hpp"

#include <utility>

#include "feed/digits.hpp"
#include "feed/layouts.hpp"
#include "feed/notes.hpp"
#include "feed/sessions.hpp"

namespace fanwire::feed {
namespace {

char* write_price(char* out, std::uint64_t value) noexcept {
  // Only IEX's prices are wide enough to reach the sign bit, and those are signed.
  const bool negative = static_cast<std::int64_t>(value) < 0;
  const std::uint64_t amount = negative ? -value : value;
  if (negative) *out++ = '-';
  return write_padded(write_text(write_decimal(out, amount / 10'000), "."), amount % 10'000, 4);
}

[[gnu::always_inline]] inline char* write_value(char* out, Format format, Bytes field,
                                                std::endian order) noexcept {
  constexpr std::string_view hex = "0123456789abcdef";
  const std::uint64_t value = number_in(field, order);
  switch (format) {
    case Format::text:
    case Format::symbol:
      return write_printable(out, without_padding(as_text(field)));
    case Format::number:
      return write_decimal(out, value);
    case Format::flags:
      for (const char part : {'0', 'x', hex[value / 16 % 16], hex[value % 16]}) *out++ = part;
      return out;
    case Format::price4:
      return write_price(out, value);
    case Format::price8:
      out = write_text(write_decimal(out, value / 100'000'000), ".");
      return write_padded(out, value % 100'000'000, 8);
    case Format::time_of_day:
      return write_fraction(write_time_of_day(out, value / second_ns), value % second_ns);
    case Format::day_seconds:
      return write_time_of_day(out, value);
    case Format::epoch_ns:
      return write_time(out, static_cast<TimeNs>(value));
    case Format::epoch_seconds:
      return write_time(out, static_cast<TimeNs>(value) * second_ns);
    case Format::reserved:
      break;
  }
  return out;
}

consteval bool fits(const Layout& layout) {
  constexpr std::size_t value_bytes_max = 4 * symbol_bytes;
  std::size_t bytes = layout.name.size() + sizeof(" extra_bytes=") + value_bytes_max + digits_slack;
  for (const Field& field : layout.fields) bytes += field.name.size() + 2 + value_bytes_max;
  return bytes <= description_bytes_max;
}

/// Unrolled for one layout, so that its names, sizes and formats are constants.
template <const auto& Layouts, std::size_t Index, std::endian Order>
char* write_message(char* out, Bytes message) noexcept {
  static constexpr Layout layout = Layouts[Index];
  static_assert(fits(layout));
  out = write_text(out, layout.name);
  std::size_t offset = 1;
#pragma GCC unroll 32
  for (const Field& field : layout.fields) {
    if (!field.name.empty()) {
      out = write_text(write_text(write_text(out, " "), field.name), "=");
      out = write_value(out, field.format, message.subspan(offset, field.size), Order);
    }
    offset += field.size;
  }
  if (offset == message.size()) return out;
  return write_decimal(write_text(out, " extra_bytes="), message.size() - offset);
}

template <const auto& Layouts, std::endian Order>
constexpr auto writers = []<std::size_t... Index>(std::index_sequence<Index...>) {
  return std::array{write_message<Layouts, Index, Order>...};
}(std::make_index_sequence<Layouts.size()>());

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

char* describe(const FeedInfo& feed, Bytes payload, char* out) noexcept {
  // A stream may have carried both. No ITCH type has the length of its IEX namesake.
  if (feed.itch && itch::is_known(payload)) {
    return writers<itch::layouts, std::endian::big>[itch::shape_of(payload[0]).layout](out,
                                                                                       payload);
  }
  if (feed.iex && iex::is_known(payload)) {
    return writers<iex::layouts, std::endian::little>[iex::shape_of(payload[0]).layout](out,
                                                                                        payload);
  }
  return nullptr;
}

bool describe(const FeedInfo& feed, Bytes payload, std::string& line) {
  std::array<char, description_bytes_max> text;
  char* const end = describe(feed, payload, text.data());
  if (end != nullptr) line.append(text.data(), end);
  return end != nullptr;
}

}  // namespace fanwire::feed
