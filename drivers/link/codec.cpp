#include "link/codec.hpp"

#include <fmt/core.h>

#include <cmath>

#include "fanwire/subscriber.hpp"
#include "link/wire.hpp"

namespace fanwire::link {
namespace wire {

template <class Io>
void fields(Io& io, port::Endpoint& endpoint) {
  io(endpoint.address, endpoint.port);
}

template <class Io>
void fields(Io& io, Position& position) {
  io.choice(position.kind, Position::Kind::source);
  io(position.value, position.at, position.source_name);
}

template <class Io>
void fields(Io& io, Subscribe& ask) {
  io(ask.stream, ask.name, ask.from, ask.resume, ask.until, ask.speed);
  io.choice(ask.on_lag, OnLag::disconnect);
  io(ask.everything, ask.controls, ask.no_redirect_before, ask.relay);
  io.list(ask.keys, ask_keys_max);
  io.list(ask.prefixes, ask_keys_max);
}

template <class Io>
void fields(Io& io, Query& ask) {
  io(ask.stream, ask.question);
}

template <class Io>
void fields(Io& io, KeyChange& ask) {
  io(ask.add, ask.prefixes);
  io.list(ask.texts, ask_keys_max);
}

template <class Io>
void fields(Io& io, Epoch& epoch) {
  io(epoch.id, epoch.first_seq);
}

template <class Io>
void fields(Io& io, Welcome& welcome) {
  Range& range = welcome.range;
  io(welcome.stream_id, range.first_seq, range.last_seq, range.first_time, range.last_time,
     range.bytes);
  io.list(range.epochs, notice_bytes_max);
  io(welcome.start, welcome.notes);
  io.list(welcome.path, notice_bytes_max);
}

template <class Io>
void fields(Io& io, Event& event) {
  io.choice(event.kind, Event::Kind::control);
  io(event.sequence, event.time, event.bookmark, event.reason, event.refused);
  if (event.kind == Event::Kind::gap) {
    io.choice(event.gap.cause, Gap::Cause::torn);
    io(event.gap.first, event.gap.count);
  } else if (event.kind == Event::Kind::control) {
    io.choice(event.control.kind, Control::Kind::epoch);
    io(event.control.name, event.control.value, event.control.number);
  }
}

template <class Io>
void fields(Io& io, Answer& answer) {
  io(answer.bytes);
}

template <class Io>
void fields(Io& io, End& end) {
  io.choice(end.cause, End::Cause::violation);
  io(end.reason);
  io.list(end.addresses, notice_bytes_max);
  io(end.holds_from);
}

template <class Io>
void fields(Io& io, Progress& progress) {
  io(progress.bookmark, progress.last_seq);
}

template <class Io>
void fields(Io& io, Standing& standing) {
  io(standing.cut_off, standing.leave);
  io.list(standing.addresses, addresses_max);
  io.list(standing.path, path_nodes_max);
  io(standing.settled_time, standing.settled_seq);
}

}  // namespace wire

namespace {

constexpr std::size_t label_bytes_max = 1024;  // Of a name or a question.

/// A byte that says which alternative, and then its fields.
template <class Variant>
std::string encode_variant(const Variant& variant) {
  const auto write = [&](std::byte* to) {
    wire::Writer writer(to);
    std::visit(
        [&](const auto& value) { writer(static_cast<std::uint8_t>(variant.index()), value); },
        variant);
    return writer.size();
  };
  std::string bytes(write(nullptr), '\0');
  write(reinterpret_cast<std::byte*>(bytes.data()));
  return bytes;
}

template <class... Types>
bool decode_variant(Bytes bytes, std::variant<Types...>& variant) {
  wire::Reader reader(bytes);
  std::uint8_t wanted = 0;
  reader(wanted);
  unsigned index = 0;
  const bool known =
      ((index++ == wanted && (reader(variant.template emplace<Types>()), true)) || ...);
  return known && reader.finished();
}

void check_texts(const std::vector<std::string>& texts, std::size_t others) {
  if (texts.size() + others > ask_keys_max) {
    throw Error(fmt::format("a remote subscription takes {} keys and prefixes at most, not {}",
                            ask_keys_max, texts.size() + others));
  }
  for (const std::string& text : texts) {
    if (text.size() > key_bytes_max) {
      throw Error(fmt::format("a key has {} bytes at most, not {}", key_bytes_max, text.size()));
    }
  }
}

void check_label(std::string_view text, std::string_view what) {
  if (text.size() > label_bytes_max) {
    throw Error(fmt::format("{} has {} bytes at most, not {}", what, label_bytes_max, text.size()));
  }
}

void check_limits(const Ask& ask) {
  if (const auto* subscribe = std::get_if<Subscribe>(&ask)) {
    check_label(subscribe->stream, "a stream's name");
    check_label(subscribe->name, "a remote subscription's name");
    check_label(subscribe->from.source_name, "a source's name");
    if (subscribe->until) check_label(subscribe->until->source_name, "a source's name");
    check_texts(subscribe->keys, subscribe->prefixes.size());
    check_texts(subscribe->prefixes, 0);
    if (!std::isfinite(subscribe->speed) || subscribe->speed < 0) {
      throw Error("the speed must be 0 or more");
    }
  } else if (const auto* query = std::get_if<Query>(&ask)) {
    check_label(query->stream, "a stream's name");
    check_label(query->question, "a question");
  } else if (const auto* change = std::get_if<KeyChange>(&ask)) {
    check_texts(change->texts, 0);
  }
}

/// A peer's words reach terminals and logs.
void replace_controls(std::string& text) {
  unsigned char before = 0;
  for (std::size_t index = 0; index < text.size(); ++index) {
    const auto byte = static_cast<unsigned char>(text[index]);
    const bool in_utf8 = before == 0xC2 && byte >= 0x80 && byte < 0xA0;
    if (in_utf8) text[index - 1] = '?';
    if (in_utf8 || byte < 0x20 || byte == 0x7F) text[index] = '?';
    before = byte;
  }
}

template <class Value>
void keep_first(Value& values, std::size_t count) {
  values.resize(std::min(values.size(), count));
}

}  // namespace

std::optional<ConnectionId> connection_of(Bytes datagram) noexcept {
  const auto header = wire::read_header(datagram);
  return header ? std::optional(header->id) : std::nullopt;
}

std::string encode(const Ask& ask) {
  check_limits(ask);
  std::string bytes = encode_variant(ask);
  if (bytes.size() > ask_bytes_max) {
    throw Error(fmt::format("a remote subscription's keys take {} MiB at most, and these take {}",
                            ask_bytes_max >> 20, (bytes.size() >> 20) + 1));
  }
  return bytes;
}

std::string encode(const Notice& notice) {
  const auto* standing = std::get_if<Standing>(&notice);
  if (standing == nullptr) return encode_variant(notice);
  Standing cut = *standing;
  keep_first(cut.addresses, addresses_max);
  if (cut.path.size() > path_nodes_max) {
    cut.path.erase(cut.path.begin(), cut.path.end() - path_nodes_max);
  }
  return encode_variant(Notice(std::move(cut)));
}

std::string encode_briefly(End end) {
  constexpr std::size_t reason_bytes_max = 400;
  keep_first(end.reason, reason_bytes_max);
  keep_first(end.addresses, addresses_max);
  return encode(Notice(std::move(end)));
}

Ask decode_ask(Bytes bytes) {
  Ask ask;
  if (!decode_variant(bytes, ask)) throw Error("the request is malformed");
  check_limits(ask);
  return ask;
}

std::optional<Notice> decode_notice(Bytes bytes) {
  Notice notice;
  if (!decode_variant(bytes, notice)) return std::nullopt;
  if (auto* end = std::get_if<End>(&notice)) replace_controls(end->reason);
  if (auto* event = std::get_if<Event>(&notice)) {
    if (event->refused > BookmarkRefused::Cause::behind || event->gap.cause < Gap::Cause::feed) {
      return std::nullopt;
    }
    if (event->control.name.size() > key_bytes_max) return std::nullopt;  // No journal holds it.
    replace_controls(event->reason);
  }
  return notice;
}

}  // namespace fanwire::link
