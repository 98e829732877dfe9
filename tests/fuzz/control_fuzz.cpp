// Clients that send the engine any requests and descriptors, and write anything to the memory that
// they share with it. It answers each, keeps serving an honest subscriber, and forgets them after.
#include <sys/mman.h>
#include <sys/socket.h>

#include "base/events.hpp"
#include "choices.hpp"
#include "client/connection.hpp"
#include "fanout/filter.hpp"
#include "fanwire/fanwire.hpp"
#include "feed_stream.hpp"
#include "fuzz.hpp"
#include "ring/entry.hpp"
#include "ring/outlet.hpp"
#include "ring/publish_ring.hpp"

namespace fanwire::fuzz {
namespace {

using namespace std::chrono_literals;
using ring::PublishRing;
using stream::Request;

enum Step : std::uint8_t { ask, babble, scribble, hand_over, consume, publish, hang_up, steps };
/// What a request can carry. The first three are shared memory.
enum Item : std::uint8_t {
  page,
  subscriber_ring,
  publisher_ring,
  filter,
  event,
  unsealed,
  own_socket,
  nothing,
  items
};

struct Served {
  ScratchDir dir;
  Engine engine{{.dir = dir.path(), .log = no_log}};
  Stream& stream = engine.open("s", {.segment_bytes = segment_bytes_min,
                                     .retain = {.bytes = segment_bytes_min},
                                     .accept_publishers = true});
  journal::Directory directory = journal::Directory::open(dir.path(), "s");
  Subscriber honest{"s", {.keys = {"K0"}, .dir = dir.path()}};
};

class Client {
 public:
  explicit Client(const journal::Directory& directory)
      : connection_(client::Connection::open(directory).value()) {}

  void ask(Choices& choices, Sequence last) {
    Request request{static_cast<Request::Kind>(choices.below(8)), choices.below(4)};
    const unsigned form = choices.below(4);
    request.id = (form & 1) != 0 ? choices.take<std::uint64_t>() : choices.below(2);
    request.bounds.from.sequence =
        last + 2 - std::min<Sequence>(last, choices.take<std::uint16_t>());
    if ((form & 2) != 0) request.bounds = choices.take<replay::Bounds>();
    request.name.size = choices.take<std::uint16_t>();
    const base::Fd keys = base::share_bytes("keys", as_bytes(choices.text()));
    const base::Fd loose(memfd_create("unsealed", 0));
    const base::Fd none;
    const auto pick = [&]() -> const base::Fd* {
      const unsigned item = choices.below(items);
      if (item < filter) return &memory(item).file;
      return std::array<const base::Fd*, 5>{&keys, &event_, &loose, &channel().fd(),
                                            &none}[item - filter];
    };
    if (channel().send(base::bytes_of(request), {pick(), pick(), pick()})) await_answer();
  }

  void babble(Choices& choices) {
    const std::string bytes = std::string(choices.text()) + std::string(choices.below(256), '\0');
    if (channel().send(as_bytes(bytes))) await_answer();
  }

  void scribble(Choices& choices) {
    const base::Mapping& mapping = memory(choices.below(filter)).mapping;
    const std::size_t at = choices.take<std::uint16_t>() * std::size_t{4} % (mapping.size() - 8);
    choices.bytes(8).copy(mapping.as<char>(at), 8);
    base::signal_eventfd(event_);
  }

  /// A message as a publisher lays it out, with any sizes.
  void hand_over(Choices& choices) {
    const std::string_view key = choices.text();
    const std::uint64_t word = PublishRing::word_for(key.size(), choices.take<std::uint32_t>()) |
                               (choices.below(2) != 0 ? PublishRing::ends_burst : 0);
    const base::Mapping& mapping = memory(publisher_ring).mapping;
    const std::size_t at = base::page_bytes + written_ % (PublishRing::capacity - 512);
    key.copy(mapping.as<char>(at + PublishRing::key_offset), key.size());
    mapping.as<std::atomic<std::uint64_t>>(at)->store(word);
    written_ = PublishRing::after(written_, word);
  }

  void consume(Choices& choices) {
    ring::Cursors& cursors = *ring::Ring(memory(subscriber_ring).mapping, 0).cursors;
    cursors.consumed += choices.take<std::uint16_t>();
    cursors.producer_park.wake(event_);
  }

 private:
  struct Memory {
    base::Fd file;
    base::Mapping mapping;
  };

  [[nodiscard]] const base::Channel& channel() const { return connection_.channel(); }

  Memory& memory(unsigned item) {
    Memory& shared = memory_.at(item);
    if (shared.file) return shared;
    const std::size_t size =
        std::array{sizeof(ring::PollerPage), ring::memory_bytes, PublishRing::memory_bytes}[item];
    shared.file = base::create_shared_memory("fuzz", size);
    shared.mapping = base::Mapping(shared.file, size, base::Access::write);
    return shared;
  }

  void await_answer() const {
    std::array<std::byte, sizeof(stream::Reply)> reply{};
    require(channel().receive(reply, 20s).outcome != base::Channel::Received::Outcome::nothing,
            "the engine answers or hangs up");
  }

  client::Connection connection_;
  base::Fd event_ = base::make_eventfd();
  std::array<Memory, filter> memory_;
  std::uint64_t written_ = 0;
};

void play(Served& served, Choices& choices) {
  std::array<std::optional<Client>, 2> clients;
  for (int left = 32; left != 0 && choices.more(); --left) {
    std::optional<Client>& slot = clients[choices.below(clients.size())];
    Client& client = slot ? *slot : slot.emplace(served.directory);
    const unsigned step = choices.below(steps);
    if (step == ask) client.ask(choices, served.stream.last_sequence());
    if (step == babble) client.babble(choices);
    if (step == scribble) client.scribble(choices);
    if (step == hand_over) client.hand_over(choices);
    if (step == consume) client.consume(choices);
    if (step == hang_up) slot.reset();
    for (unsigned count = step == publish ? 8 * choices.below(256) : 0; count != 0; --count)
      check(served.stream.publish(count % 8 != 0 ? "K1" : "L", "synthetic"));
    served.stream.poll();
  }
}

void check_recovery(Served& served) {
  const auto deadline = base::SteadyClock::now() + 20s;
  for (;; served.stream.poll()) {
    const StreamStat stat = read_stat("s", served.dir.path(), Pins::skip);
    if (stat.subscribers.size() == 1 && stat.publishers == 0) break;
    require(base::SteadyClock::now() < deadline, "the engine forgets clients that have gone");
  }
  check(served.stream.publish("K0", "honest"));
  for (bool arrived = false; !arrived;) {
    require(served.honest.wait(20s), "an honest subscriber is served");
    served.honest.poll(
        [&](const Message& message) {
          arrived = message.sequence == served.stream.last_sequence();
          require(!arrived || as_text(message.payload) == "honest", "its message is intact");
        },
        [](const Event& told) {
          require(told.kind != Event::Kind::failed && told.kind != Event::Kind::engine_lost,
                  "an honest subscriber is not cut off");
        });
  }
}

std::string request(Request::Kind kind, Item first, Item second, const std::string& keys = {},
                    unsigned back = 0) {
  return choose({0, ask, static_cast<unsigned>(kind), 3, 0, 0, 0, back, 4, 0}) +
         static_cast<char>(keys.size()) + keys + choose({first, second, nothing});
}

}  // namespace

std::vector<std::string> seeds() {
  using Kind = Request::Kind;
  std::string keys;
  fanout::Filter::encode_key(keys, "K1");
  fanout::Filter::encode_key(keys, "new");
  fanout::Filter::encode_prefix(keys, "L");
  std::string everything;
  fanout::Filter::encode_prefix(everything, "");
  const std::string poller = request(Kind::attach_poller, page, event);
  const std::string traffic = choose({0, publish, 200, 0, consume, 0, 1, 0, publish, 2});
  const std::string stat = request(Kind::stat, nothing, nothing);
  const std::string message = choose({0, hand_over, 3, 'n', 'e', 'w', 9, 0, 0, 0, 1});
  return {poller + request(Kind::subscribe, subscriber_ring, filter, keys) + traffic + stat,
          poller + request(Kind::subscribe, subscriber_ring, filter, everything, 9) + traffic +
              request(Kind::unsubscribe, nothing, nothing),
          poller + choose({0, ask, 2, 0, 2, 0, 0, 0}) +
              plain(replay::Bounds{.latest = {~0ULL, 9}}) +
              choose({0, 0, 0, subscriber_ring, filter, nothing}) + traffic,
          request(Kind::attach_publisher, publisher_ring, event) + message + message +
              choose({0, scribble, publisher_ring, 32, 4}) + plain(PublishRing::ready | 1 << 21),
          request(Kind::attach_publisher, publisher_ring, own_socket),
          request(Kind::watch_segments, nothing, nothing) + choose({1, babble, 1, 6, 0})};
}

}  // namespace fanwire::fuzz

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer calls it by name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace fanwire::fuzz;
  // A new stream now and then, as keys only pile up.
  static std::optional<Served> served;
  if (static unsigned inputs = 0; inputs++ % 2048 == 0) served.emplace();
  Choices choices(data, size);
  play(*served, choices);
  check_recovery(*served);
  return 0;
}
