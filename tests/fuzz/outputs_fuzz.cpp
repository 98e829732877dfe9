// What clients can send to the outputs. The first byte picks the server: even for MoldUDP64's
// re-request server, on a real journal, and odd for SoupBinTCP's.
#include <fmt/core.h>

#include "feed/framings.hpp"
#include "fuzz.hpp"
#include "out/answers.hpp"
#include "out/request_gate.hpp"
#include "out/soup_dialogue.hpp"
#include "scratch_dir.hpp"

namespace fanwire::fuzz {
namespace {

using namespace std::chrono_literals;
namespace mold = feed::mold;
namespace soup = feed::soup;

constexpr out::Instant start{1000h};

/// Sessions A and B each have the synthetic messages 1 to 999, but for every hundredth, which is
/// lost. Each holds its session and number.
class Journal {
 public:
  Journal() {
    for (const char session : {'A', 'B'}) {
      Batch batch = context_.stream.batch();
      check(batch.begin_source(fmt::format("mold/{}", session), 1));
      for (std::uint64_t number = 1; number < 1000; ++number) {
        check(has(number) ? batch.publish("", message(session, number)) : batch.gap(number, 1));
      }
    }
  }

  static bool has(std::uint64_t number) { return number < 1000 && number % 100 != 0; }
  static std::string message(char session, std::uint64_t number) {
    return fmt::format("{}{:{}}", session, number, 1 + number % 90);
  }
  out::Answers& answers() { return answers_; }

 private:
  ScratchDir dir_;
  Engine engine_{{.dir = dir_.path()}};
  out::Context context_{engine_.open("s", {.segment_bytes = segment_bytes_min}),
                        {.has_feed = true, .dir = dir_.path()}};
  out::Catalog catalog_{context_};
  out::Worker worker_;
  out::Answers answers_{context_, catalog_, worker_};
};

void check_answer(const mold::Header& wanted) {
  static Journal journal;
  std::vector<std::byte> answer(out::packet_limit({}));
  answer.resize(journal.answers().write(wanted, answer.data()));
  const std::string_view session = out::text_of(wanted.session);
  const bool is_known = session == "A" || session == "B";
  if (answer.empty()) return require(!is_known || !Journal::has(wanted.number), "it answers");

  feed::Packet packet;
  require(feed::parse_packet(answer, packet), "an answer is a packet");
  require(packet.first == wanted.number && packet.count != 0 && packet.count <= wanted.count,
          "an answer has what was asked for");
  const char name = as_text(answer).front();
  require(name == (is_known ? session.front() : 'B'), "an answer is of the right session");
  for (; packet.count != 0; feed::skip_to(packet, packet.first + 1)) {
    require(as_text(feed::first_message(packet)) == Journal::message(name, packet.first),
            "each message has its own number");
  }
}

/// Each datagram follows its size, and a byte for its sender and its delay.
void fuzz_requests(Bytes input) {
  constexpr std::uint32_t network = 0xC000'0200;
  constexpr std::uint32_t rate = 100;
  out::RequestGate gate({.allowed = {{network, 29}}, .answers_per_second = rate});
  out::Instant now = start;
  std::int64_t answers = 0;
  while (input.size() >= 2) {
    const auto detail = std::to_integer<std::uint32_t>(input[1]);
    const Bytes bytes =
        input.subspan(2).first(std::min(std::to_integer<std::size_t>(input[0]), input.size() - 2));
    input = input.subspan(2 + bytes.size());
    now += detail / 16 * 1ms;
    const std::vector<std::byte> datagram(bytes.begin(), bytes.end());
    static_cast<void>(gate.on_datagram(datagram, {network + detail % 16, 4000}, now));
    while (const auto request = gate.take(now)) {
      require(request->client.address < network + 8, "only allowed networks are answered");
      require(++answers <= 1 + (now - start + out::RequestGate::burst) * rate * 10 / 1s,
              "the rate holds");
      check_answer(request->wanted);
    }
  }
}

/// The first byte is the size of the pieces.
void fuzz_dialogue(Bytes input) {
  if (input.empty()) return;
  const std::size_t piece_bytes = 1 + std::to_integer<std::size_t>(input[0]);
  out::SoupDialogue whole({}, start);
  whole.on_bytes(input.subspan(1), start);
  out::SoupDialogue split({}, start);
  for (Bytes rest = input.subspan(1); !rest.empty();) {
    const Bytes piece = rest.first(std::min(piece_bytes, rest.size()));
    split.on_bytes(std::vector<std::byte>(piece.begin(), piece.end()), start);
    rest = rest.subspan(piece.size());
  }
  require(whole.state() == split.state() &&
              soup::login_request(whole.login()) == soup::login_request(split.login()),
          "how TCP splits the bytes makes no difference");
  whole.on_timer(whole.next_deadline());
  require(whole.is_over(), "silence ends every dialogue");
}

std::string request(std::string_view session, std::uint64_t number, std::uint16_t count) {
  std::string bytes(2 + mold::header_bytes, '\x11');
  bytes[0] = mold::header_bytes;
  mold::write_header(reinterpret_cast<std::byte*>(&bytes[2]),
                     {mold::session_name(session), number, count});
  return bytes;
}

}  // namespace

std::vector<std::string> seeds() {
  using namespace std::string_literals;
  return {
      "\2" + request("A", 1, 0xFFFE) + request("B", 98, 5) + request("", 999, 1),
      "\1\7\0\3+hi"s + soup::login_request({{"user", "secret"}, {"A", 42}}) + "\0\1R\0\2Ux\0\1O"s};
}

}  // namespace fanwire::fuzz

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  if (size == 0) return 0;
  const fanwire::Bytes rest = std::as_bytes(std::span(data, size)).subspan(1);
  data[0] % 2 == 0 ? fanwire::fuzz::fuzz_requests(rest) : fanwire::fuzz::fuzz_dialogue(rest);
  return 0;
}
