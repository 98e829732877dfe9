// What a SoupBinTCP server may send. An input is pieces, each after a byte of length; a length of
// 0 goes on to the client's next deadline instead.
#include "feed/soup_client.hpp"
#include "feed_stream.hpp"
#include "fuzz.hpp"
#include "recycled_blocks.hpp"

using namespace fanwire;
using fuzz::require;
namespace soup = feed::soup;

std::vector<std::string> fuzz::seeds() {
  using namespace std::string_literals;
  const auto piece = [](const std::string& bytes) {
    return static_cast<char>(bytes.size()) + bytes;
  };
  const std::string messages = "\0\4Sone\0\1H\0\2+x\0\4Stwo"s;
  return {piece(soup::login_accepted({"ONE", 1}) + messages) + '\0' + piece("\0\1Z"s) +
              piece(soup::login_accepted({"TWO", 5}) + messages),
          piece(soup::login_rejected(soup::Rejection::no_such_session))};
}

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer calls it by name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  Stream& stream = fuzz::feed_stream();
  feed::SoupClient client(stream, {.credentials = {"me", "secret"}, .log = fuzz::no_log});
  feed::Instant now = std::chrono::hours(1);
  for (Bytes rest = std::as_bytes(std::span(data, size)); !rest.empty();) {
    const Bytes piece =
        rest.subspan(1, std::min(std::to_integer<size_t>(rest[0]), rest.size() - 1));
    rest = rest.subspan(1 + piece.size());
    if (piece.empty() || !client.is_connected()) {
      now = std::max(now, client.due());
      client.on_timer(now);
      require(client.due() > now, "the timer makes progress");
    }
    Bytes output = client.output();
    for (soup::Packet packet; !output.empty();) {
      require(soup::take_packet(output, packet) == soup::Framing::whole, "it sends whole packets");
    }
    client.on_sent(client.output().size());
    if (piece.empty()) continue;
    require(client.room().size() >= piece.size(), "there is room to read");
    std::ranges::copy(piece, client.room().begin());
    client.on_received(piece.size(), now);
  }
  require(client.totals().messages == stream.last_sequence(), "each message is counted once");
  return 0;
}
