// Seeded synthetic feeds over simulated lines, against a model of which copies arrived.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <deque>
#include <set>

#include "feed/feed_inputs.hpp"
#include "feed/framings.hpp"
#include "fixtures.hpp"
#include "port/simulated_port.hpp"
#include "scratch_dir.hpp"

namespace fanwire::feed {
namespace {

using namespace fixtures;
using namespace std::chrono_literals;
using port::Endpoint;
using port::SimulatedPort;
using std::chrono::nanoseconds;

constexpr std::array<Endpoint, 2> groups = {{{0xE900'0001, 1}, {0xE900'0002, 2}}};
constexpr Endpoint exchange_at = {0x0A00'0001, 1};
constexpr Endpoint noise_at = {0x0A00'0001, 2};
constexpr Endpoint server_at = {0x0A00'0001, 3};
constexpr Endpoint requests_at = {0x0A00'0002, 1};

struct Setting {
  bool iex = false;
  bool server = false;
};

struct SourceSession {
  std::uint32_t id = 0;
  std::vector<nanoseconds> made = {};  // When each message was.
  std::uint64_t server_from = 1;       // The server lacks what is before this.
  std::set<std::uint64_t> arrived = {};

  [[nodiscard]] std::uint64_t end() const { return made.size() + 1; }
  [[nodiscard]] std::string message(std::uint64_t number) const {
    return iex_halt("SPY", made[number - 1].count()) + fmt::format(" {}:{}", id, number);
  }
};

/// An exchange, its lines and server, and an engine, which lives through many seeds.
class World {
 public:
  World(const Setting& setting, std::uint64_t seed) : setting_(setting), simulation_(seed) {
    open_stream();
    start_engine();
    // A stream may join its very first session anywhere, so that one loses nothing.
    SourceSession& first = add_session({simulation_.now()});
    plan(first.made[0], 0, packet(first, 1, 2, first.made[0]), false);
    run();
    expect(first);
  }

  void play(std::uint64_t seed) {
    random_.seed(seed);
    loss_ = static_cast<double>(below(5)) / 10;
    exchange_.faults() = {0, static_cast<double>(below(3)) / 10, 50us, below(4) * 1ms};
    server_.faults() = {0.2, 0.1, 100us, below(3) * 1ms};
    const std::size_t first = sessions_.size();
    nanoseconds time = simulation_.now() + 1ms;
    for (std::uint64_t left = 1 + below(3); left > 0; --left) time = plan_session(time, left > 1);
    if (seed % 16 == 0) plan_kill(sessions_[first], first + 1 < sessions_.size());
    run();
    for (std::size_t index = first; index < sessions_.size(); ++index) expect(sessions_[index]);
    ASSERT_EQ(stream_->last_sequence(), expected_payloads_.size()) << "seed " << seed << log_;
    log_.clear();
  }

  void check_journal() const {
    const Contents got = read_stream("s", dir_.path());
    std::vector<std::uint64_t> missing;
    for (const auto& [first, count] : got.gaps) {
      ASSERT_LT(count, 10'000U);
      for (std::uint64_t index = 0; index < count; ++index) missing.push_back(first + index);
    }
    EXPECT_TRUE(got.payloads == expected_payloads_);
    EXPECT_EQ(missing, expected_missing_);
    EXPECT_FALSE(missing.empty());
  }

 private:
  /// Tells the model what the engine gets.
  struct WatchedLine : port::Port {
    WatchedLine(World& owner, Endpoint group) : world(owner), port(owner.simulation_, group) {}
    std::span<const port::Datagram> receive() override {
      const auto burst = port.receive();
      for (const port::Datagram& datagram : burst) world.note_arrival(datagram);
      return burst;
    }
    Input::Wakeup wakeup() override { return port.wakeup(); }
    port::PortCounters counters() override { return port.counters(); }

    World& world;
    SimulatedPort port;
  };

  struct Feed {
    Feed(World& world, const FeedOptions& options)
        : lines{{{world, groups[0]}, {world, groups[1]}}},
          requests(world.simulation_, requests_at, {0.2, 0.1, 100us, 1ms}),
          handler(*world.stream_, options) {}

    std::array<WatchedLine, 2> lines;
    SimulatedPort requests;
    FeedHandler handler;
    LineInput a{lines[0], handler, 0};
    LineInput b{lines[1], handler, 1};
    RequestInput answers{requests, handler, server_at};
    std::array<Input*, 3> inputs = {&a, &b, &answers};
  };

  std::int64_t below(std::int64_t bound) {
    return static_cast<std::int64_t>(random_() % static_cast<std::uint64_t>(bound));
  }
  std::uint64_t any_of(std::uint64_t count) { return random_() % count; }

  void open_stream() {
    feed_.reset();
    engine_.emplace(EngineOptions{.dir = dir_.path()});
    stream_ = &engine_->open("s", {.segment_bytes = segment_bytes_min});
  }

  void start_engine() {
    feed_.emplace(
        *this,
        FeedOptions{.held_bytes_max = 1 << 20,
                    .lines = {"", ""},
                    .can_request = setting_.server,
                    .request_wait = 8ms,
                    .request_tries = 30,
                    .clock = [this] { return simulation_.now(); },
                    .log = [this](std::string_view line) { log_ += '\n' + std::string(line); }});
  }

  SourceSession& add_session(std::vector<nanoseconds> made) {
    const auto id = static_cast<std::uint32_t>(sessions_.size());
    return sessions_.emplace_back(SourceSession{id, std::move(made)});
  }

  [[nodiscard]] std::string packet(const SourceSession& session, std::uint64_t first,
                                   const Strings& messages, nanoseconds sent) const {
    if (!setting_.iex) return mold_packet(std::to_string(session.id), first, messages);
    return iex_packet(first, sent.count(), messages).replace(8, 4, little(session.id, 4));
  }

  [[nodiscard]] std::string packet(const SourceSession& session, std::uint64_t first,
                                   std::uint64_t end, nanoseconds sent) const {
    Strings messages;
    for (std::uint64_t at = first; at < end; ++at) messages.push_back(session.message(at));
    return packet(session, first, messages, sent);
  }

  void plan(nanoseconds time, std::size_t line, std::string bytes, bool may_lose) {
    events_.emplace(time, [this, line, may_lose, bytes = std::move(bytes)] {
      exchange_.faults().loss = may_lose ? loss_ : 0;
      send(exchange_, groups[line], bytes);
    });
  }

  void plan_noise(nanoseconds time, std::size_t line, std::string bytes) {
    events_.emplace(time,
                    [this, line, bytes = std::move(bytes)] { send(noise_, groups[line], bytes); });
  }

  static void send(SimulatedPort& from, Endpoint to, const std::string& bytes) {
    const port::Outgoing outgoing = {as_bytes(bytes), to};
    from.send({&outgoing, 1});
  }

  /// Returns when the next may start.
  nanoseconds plan_session(nanoseconds time, bool has_successor) {
    std::vector<nanoseconds> made(below(100) == 0 ? 3000 : 20 + any_of(60));
    for (nanoseconds& each : made) each = time += below(50) == 0 ? 200ms : below(200) * 1us + 1us;
    SourceSession& session = add_session(std::move(made));
    if (below(4) == 0) session.server_from = 1 + any_of(20);

    const bool shows_end = !setting_.iex && below(4) != 0;
    constexpr int beats = 10;
    for (std::size_t line = 0; line < groups.size(); ++line) {
      plan_line(session, line);
      for (int beat = 1; beat <= beats; ++beat) {
        const nanoseconds sent = time + beat * 400ms;
        plan(sent, line,
             shows_end && beat > 1 ? mold_end(std::to_string(session.id), session.end())
                                   : packet(session, session.end(), Strings(), sent),
             beat <= 2);
      }
    }
    if (below(3) == 0) plan_wild(session);
    if (below(3) == 0) {
      const SourceSession& old = sessions_[session.id - 1];
      plan_noise(time + 3500ms, any_of(2), packet(old, 1, 2, old.made[0]));
    }
    return time + beats * 400ms + (has_successor ? below(3) * 2ms : 0ms);
  }

  void plan_line(const SourceSession& session, std::size_t line) {
    const std::uint64_t count_max = 1 + any_of(12);
    for (std::uint64_t first = 1, end = 0; first < session.end(); first = end) {
      const std::uint64_t limit = std::min(session.end(), first + 1 + any_of(count_max));
      end = first + 1;
      while (end < limit && session.made[end - 1] < session.made[first - 1] + 2ms) ++end;
      const nanoseconds sent = session.made[end - 2];
      plan(sent, line, packet(session, first, end, sent), true);
      if (end < session.end() && session.made[end - 1] > sent + 100ms) {
        plan(sent + 100ms, line, packet(session, end, Strings(), sent + 100ms), true);
      }
    }
  }

  void plan_wild(const SourceSession& session) {
    const nanoseconds time = session.made[any_of(session.made.size())];
    const bool is_low = time > session.made[15] + 50ms && below(2) == 0;
    const std::uint64_t number = is_low ? 1 : session.end() + (std::uint64_t{1} << (3 + below(59)));
    const std::string wild =
        !setting_.iex && below(5) == 0
            ? mold_end(std::to_string(session.id), number)
            : packet(session, number, Strings(is_low ? 0 : any_of(3), "wild"), time);
    const std::size_t line = any_of(2);
    plan_noise(time, line, wild);
    if (below(2) == 0) plan_noise(time, 1 - line, wild);
  }

  void plan_kill(SourceSession& session, bool has_successor) {
    // Late enough, now and then, for the engine to be well into the session.
    const nanoseconds time = session.made[any_of(session.made.size())] + below(2) * 15ms;
    events_.emplace(time, [this, &session, has_successor] {
      open_stream();
      const std::string name =
          fmt::format("{}{}", setting_.iex ? "iex-tops/1/" : "mold/", session.id);
      const auto& sources = stream_->recovered().sources;
      const auto source = sources.find(name);
      // What waited in memory has died with it.
      const std::uint64_t next = source == sources.end() ? 1 : source->second;
      session.arrived.erase(session.arrived.lower_bound(next), session.arrived.end());
      // Only a server can tell of an end that the lines no longer show.
      const bool misses_end =
          setting_.server && has_successor && next > session.server_from && below(2) == 0;
      const nanoseconds back =
          misses_end ? session.made.back() + 4100ms : simulation_.now() + below(300) * 1ms;
      events_.emplace(back, [this] { start_engine(); });
    });
  }

  void note_arrival(const port::Datagram& datagram) {
    Packet got;
    if (datagram.source != exchange_at || !parse_packet(datagram.payload, got)) return;
    SourceSession& session = session_in(as_text(datagram.payload));
    for (std::uint64_t at = got.first; at < got.end(); ++at) session.arrived.insert(at);
  }

  /// Of a packet or a request.
  SourceSession& session_in(std::string_view bytes) {
    return sessions_.at(setting_.iex ? load_little<std::uint32_t>(as_bytes(bytes).data() + 8)
                                     : std::stoul(std::string(bytes.substr(0, 10))));
  }

  /// Answers are short, and may start early and run past what was asked for.
  void serve() {
    for (const port::Datagram& request : server_.receive()) {
      ASSERT_EQ(request.payload.size(), setting_.iex ? 32U : 20U);
      const SourceSession& session = session_in(as_text(request.payload));
      std::uint64_t first = setting_.iex ? load_little<std::uint64_t>(&request.payload[16])
                                         : load_big64(&request.payload[10]);
      const auto made = static_cast<std::uint64_t>(
          std::ranges::upper_bound(session.made, simulation_.now()) - session.made.begin());
      if (first < session.server_from || first > made) continue;
      const std::uint64_t end = std::min(made + 1, first + 1 + any_of(8));
      first -= std::min(first - session.server_from, any_of(3));
      send(server_, request.source, packet(session, first, end, simulation_.now()));
    }
  }

  /// As an idle engine does, it sleeps for as long as its inputs allow.
  void run() {
    for (int turns = 0; turns < 1'000'000; ++turns) {
      while (!events_.empty() && events_.begin()->first <= simulation_.now()) {
        events_.extract(events_.begin()).mapped()();
      }
      serve();
      std::optional<nanoseconds> sleep;
      const auto at_most = [&](std::optional<nanoseconds> time) {
        if (time) sleep = std::min(*time, sleep.value_or(*time));
      };
      if (feed_) {
        for (Input* input : feed_->inputs) input->poll();
        for (Input* input : feed_->inputs) at_most(input->wakeup().within);
      }
      at_most(server_.wakeup().within);
      if (!events_.empty()) at_most(events_.begin()->first - simulation_.now());
      if (!sleep) return;
      simulation_.advance(*sleep);
    }
    FAIL() << "it never comes to rest";
  }

  void expect(const SourceSession& session) {
    for (std::uint64_t number = 1; number < session.end(); ++number) {
      if (session.arrived.contains(number) || (setting_.server && number >= session.server_from)) {
        expected_payloads_.push_back(session.message(number));
      } else {
        expected_missing_.push_back(number);
      }
    }
  }

  Setting setting_;
  port::Simulation simulation_;
  SimulatedPort exchange_{simulation_, exchange_at};
  SimulatedPort noise_{simulation_, noise_at};
  SimulatedPort server_{simulation_, server_at};
  std::mt19937_64 random_;
  double loss_ = 0;
  std::deque<SourceSession> sessions_;
  std::multimap<nanoseconds, std::function<void()>> events_;
  Strings expected_payloads_;
  std::vector<std::uint64_t> expected_missing_;
  std::string log_;

  ScratchDir dir_;
  std::optional<Engine> engine_;
  Stream* stream_ = nullptr;
  std::optional<Feed> feed_;
};

/// Each setting has seeds of its own. FANWIRE_SEEDS says how many, for a longer run.
void simulate(const Setting& setting, std::uint64_t first_seed) {
  constexpr std::uint64_t seeds_per_stream = 125;
  const char* const wanted = std::getenv("FANWIRE_SEEDS");
  const std::uint64_t end = first_seed + (wanted == nullptr ? 500 : std::stoull(wanted));
  for (std::uint64_t first = first_seed; first < end; first += seeds_per_stream) {
    SCOPED_TRACE(fmt::format("the stream of seeds from {}", first));
    World world(setting, first);
    for (std::uint64_t seed = first; seed < first + seeds_per_stream; ++seed) {
      ASSERT_NO_FATAL_FAILURE(world.play(seed));
    }
    ASSERT_NO_FATAL_FAILURE(world.check_journal());
  }
}

TEST(Simulation, mold_lines_give_the_messages_or_exact_gaps) { simulate({}, 1'000'000); }

TEST(Simulation, iex_lines_give_the_messages_or_exact_gaps) { simulate({.iex = true}, 2'000'000); }

TEST(Simulation, mold_with_a_lossy_server_lacks_only_what_that_lacks) {
  simulate({.server = true}, 3'000'000);
}

TEST(Simulation, iex_with_a_lossy_server_lacks_only_what_that_lacks) {
  simulate({.iex = true, .server = true}, 4'000'000);
}

}  // namespace
}  // namespace fanwire::feed
