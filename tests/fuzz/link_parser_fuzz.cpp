// Any bytes as a link's ask, notice, items and secret.
#include "fuzz.hpp"
#include "link/codec.hpp"
#include "link/secret.hpp"
#include "link/unpacker.hpp"

namespace {

using namespace fanwire;
using namespace fanwire::link;
using fuzz::require;

struct Toucher {
  void on_key(KeyId, std::string_view text) { last = text; }
  void on_message(Sequence, TimeNs, KeyId key, Bytes payload) {
    require(static_cast<std::uint32_t>(key) <= keys_max, "a key's id is within the limit");
    last = as_text(payload);
  }
  void on_notice(Notice&& notice) { last = encode(notice); }

  std::string last;
};

}  // namespace

std::vector<std::string> fanwire::fuzz::seeds() {
  using namespace std::string_literals;
  const std::string event = encode(Notice(Event{.kind = Event::Kind::gap, .reason = "synthetic"}));
  return {
      encode(Ask(Subscribe{
          .stream = "s", .keys = {"A", "B"}, .resume = Bookmark{}, .until = Position::now()})),
      encode(Ask(Query{"s", "range"})),
      encode(Ask(KeyChange{.texts = {"A"}})),
      encode(Notice(Welcome{.range = {.epochs = {{1, 1}}}, .notes = {{"a", "b"}}, .path = {1}})),
      encode(Notice(Event{.kind = Event::Kind::control, .control = {.name = "n"}})),
      encode(Notice(End{End::Cause::history, "old", {{1, 2}}})),
      encode(Notice(Standing{.addresses = {{1, 2}}, .path = {1}})),
      "\x40\1\0\2\1Khi\0\1\0\0\x80"s + static_cast<char>(event.size()) + "\0\0\0"s + event + "\xFF",
      "# Synthetic.\r\n\"0123456789abcdef\"\r\n"};
}

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer calls it by name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const Bytes input = std::as_bytes(std::span(data, size));
  if (const std::optional<Notice> notice = decode_notice(input)) {
    const std::string again = encode(*notice);
    require(encode(decode_notice(as_bytes(again)).value()) == again, "a notice survives a relay");
  }

  // Twice, so that what one datagram leaves unfinished meets the next.
  std::vector<std::byte> padded(size + items::slack_bytes);
  std::ranges::copy(input, padded.begin());
  Unpacker unpacker;
  Toucher toucher;
  if (unpacker.unpack({padded.data(), size}, 0, toucher, false) && size != 0) {
    (void)unpacker.unpack({padded.data(), size}, data[size - 1], toucher, false);
  }

  try {
    if (size != 0 && data[0] < std::variant_size_v<Ask>) {
      require(encode(decode_ask(input)).size() <= size, "an ask is no more than its bytes");
    } else {
      (void)parse_secret(as_text(input), "input");
    }
  } catch (const Error&) {
    return 0;
  }
  return 0;
}
