// MoldUDP64 and IEX-TP datagrams from two lines and a re-request server, through the arbiter and
// the keys into a stream. An input is a byte of options, then steps: a byte that says from where
// and after how long, a byte of length, and the datagram.
#include "feed/describe.hpp"
#include "feed/feed_handler.hpp"
#include "feed/synthetic_itch.hpp"
#include "feed_stream.hpp"
#include "fuzz.hpp"
#include "recycled_blocks.hpp"

using namespace fanwire;
using namespace std::chrono_literals;
using fuzz::require;

namespace {

std::string step(char how, std::string_view datagram) {
  return std::string{how, static_cast<char>(datagram.size())}.append(datagram);
}

std::string iex_segment(char first, char sent, std::string_view symbol) {
  std::string bytes(40 + 2 + 18, '\0');
  bytes.replace(2, 2, "\x03\x80").replace(52, symbol.size(), symbol);
  bytes[0] = bytes[14] = 1;
  bytes[12] = 20;
  bytes[24] = first;
  bytes[36] = bytes[48] = sent;
  bytes[40] = 18;
  bytes[42] = 'O';
  return bytes;
}

}  // namespace

std::vector<std::string> fuzz::seeds() {
  const auto packets = [](const char* session) {
    return feed::mold_packets({.symbols = 3, .messages = 24}, feed::MoldPacker(session, 1, 120));
  };
  const auto one = packets("ONE");
  const auto two = packets("TWO");
  const std::string holes = step(0, as_text(one[0])) + step(1, as_text(one[2])) +
                            step(4, as_text(one[5])) + step(6, as_text(one[1])) +
                            step(0, as_text(feed::MoldPacker("ONE", 25).end_of_session())) +
                            step(8, as_text(two[1])) + step(12, as_text(two[2]));
  const std::string restart = step(0, iex_segment(1, 1, "A")) + step(0, iex_segment(3, 2, "B")) +
                              step(6, iex_segment(2, 2, "C")) + step(5, iex_segment(1, 9, "D"));
  return {'\0' + holes, '\1' + holes, '\6' + holes, '\0' + restart, '\1' + restart};
}

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer calls it by name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  if (size == 0) return 0;
  Stream& stream = fuzz::feed_stream();
  std::chrono::nanoseconds now = 1h;
  feed::FeedHandler handler(stream, {.held_bytes_max = (data[0] & 4) != 0 ? 1000U : 20'000U,
                                     .trust_sessions = (data[0] & 2) != 0,
                                     .lines = {"", ""},
                                     .can_request = (data[0] & 1) != 0,
                                     .request_tries = 3,
                                     .clock = [&] { return now; },
                                     .log = fuzz::no_log});
  const auto run_timer = [&] {
    handler.on_timer();
    for (int count = 0; !handler.take_request().empty(); ++count) {
      require(count < 20'000, "requests come to an end");
    }
  };

  Bytes rest = std::as_bytes(std::span(data, size)).subspan(1);
  while (rest.size() >= 2) {
    const auto how = std::to_integer<std::size_t>(rest[0]);
    const Bytes bytes =
        rest.subspan(2, std::min(std::to_integer<size_t>(rest[1]), rest.size() - 2));
    rest = rest.subspan(2 + bytes.size());
    if (const auto pause = std::array{0ms, 11ms, 120ms, 1600ms}[how / 4 % 4]; pause != 0ms) {
      now += pause;
      run_timer();
    }
    const std::vector<std::byte> payload(bytes.begin(), bytes.end());
    const port::Datagram datagram = {payload, {}, {}};
    how % 4 == 2 ? handler.on_answers({&datagram, 1})
                 : handler.on_datagrams({&datagram, 1}, how % 2);
    std::string line;
    feed::describe({.itch = true, .iex = true}, payload, line);
  }
  for (int turns = 0; const auto due = handler.due_in(); ++turns) {
    require(turns < 20'000, "a feed that has stopped comes to rest");
    now += *due;
    run_timer();
  }
  if (handler.status() != Status::ok) return 0;
  handler.finish();
  require(handler.totals().messages == stream.last_sequence(), "each message is counted once");
  return 0;
}
