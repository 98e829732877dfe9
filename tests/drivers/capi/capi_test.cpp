// The C API, through the shared library alone.
#include <fanwire/inline.h>
#include <gmock/gmock.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "scratch_dir.hpp"

namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr std::int64_t patience_ns = 60'000'000'000;

std::string text_of(fanwire_bytes bytes) { return {bytes.data, bytes.size}; }
fanwire_bytes bytes_of(std::string_view text) { return {text.data(), text.size()}; }

/// Collects what handlers are given.
struct Received {
  static void on_message(void* context, const fanwire_message* message) {
    Received& self = *static_cast<Received*>(context);
    self.messages.push_back(std::to_string(message->sequence) + " " +
                            text_of(fanwire_message_key(message)) + " " +
                            text_of(message->payload));
    self.times.push_back(message->time);
    self.tags.push_back(message->tag);
  }

  static void on_run(void* context, const fanwire_run* run) {
    fanwire_run_each(run, on_message, context);
  }

  static void on_event(void* context, const fanwire_event* event) {
    Received& self = *static_cast<Received*>(context);
    self.kinds.push_back(event->kind);
    if (event->kind != FANWIRE_EVENT_GAP) return;
    self.gap = *event;
    self.gap_reason = event->reason;
  }

  std::vector<std::string> messages;
  std::vector<std::int64_t> times;
  std::vector<std::uint64_t> tags;
  std::vector<fanwire_event_kind> kinds;
  fanwire_event gap = {};
  std::string gap_reason;
};

#define EXPECT_OK(call) EXPECT_EQ(call, FANWIRE_OK) << fanwire_last_error()

class CApi : public testing::Test {
 protected:
  void SetUp() override {
    fanwire_engine_options options = {};
    options.dir = dir.path().c_str();
    EXPECT_OK(fanwire_engine_create(&options, &engine));
    EXPECT_OK(fanwire_poller_create(FANWIRE_WAIT_DESCRIPTOR, &poller));
    stream_options.segment_bytes = fanwire::segment_bytes_min;
    stream_options.accept_publishers = true;
    ASSERT_EQ(fanwire_engine_open(engine, "s", &stream_options, &stream), FANWIRE_OK);
    live.dir = stored.dir = dir.path().c_str();
    stored.from.kind = FANWIRE_AT_EARLIEST;
    stored.until.kind = FANWIRE_AT_NOW;
  }

  void TearDown() override {
    fanwire_poller_close(poller);
    EXPECT_OK(fanwire_engine_close(engine));
  }

  void publish(std::string_view key, std::string_view payload) {
    EXPECT_OK(fanwire_stream_publish(stream, bytes_of(key), bytes_of(payload)));
  }

  Received read(const fanwire_subscribe_options& options, const char* name = "s") {
    Received got;
    EXPECT_OK(fanwire_subscribe(poller, name, &options, nullptr));
    EXPECT_OK(fanwire_poller_run(poller, Received::on_message, Received::on_event, &got));
    return got;
  }

  /// Sleeps on the descriptor, as a program's own loop would.
  void poll_until(Received& got, const std::function<bool()>& enough) {
    pollfd ready{-1, POLLIN, 0};
    EXPECT_OK(fanwire_poller_descriptor(poller, &ready.fd));
    do {
      for (std::size_t calls = 1; calls != 0;) {
        EXPECT_OK(fanwire_poll_runs(poller, Received::on_run, Received::on_event, &got, &calls));
      }
    } while (!enough() && poll(&ready, 1, patience_ns / 1'000'000) == 1);
    EXPECT_TRUE(enough());
  }

  fanwire::ScratchDir dir;
  fanwire_engine* engine = nullptr;
  fanwire_stream* stream = nullptr;
  fanwire_poller* poller = nullptr;
  fanwire_stream_options stream_options = {};
  fanwire_subscribe_options live = {};
  fanwire_subscribe_options stored = {};
};

TEST_F(CApi, workers_and_their_cpus_reach_the_engine) {
  const unsigned cpu = 99999;
  fanwire_engine_options options = {};
  options.worker_cpus = &cpu;
  options.worker_cpu_count = 1;
  fanwire_engine* other = nullptr;
  EXPECT_NE(fanwire_engine_create(&options, &other), FANWIRE_OK);
  EXPECT_NE(std::string(fanwire_last_error()).find("no CPU 99999"), std::string::npos);
  stream_options.workers = 65;
  EXPECT_NE(fanwire_engine_open(engine, "t", &stream_options, &stream), FANWIRE_OK);
  EXPECT_NE(std::string(fanwire_last_error()).find("at most 64 workers"), std::string::npos);
}

TEST_F(CApi, every_way_to_publish_reaches_a_subscriber_after_the_engine_has_gone) {
  fanwire_key_id id = 0;
  EXPECT_OK(fanwire_stream_key(stream, fanwire_text("ID"), &id));
  const std::array<fanwire_outgoing_by_id, 2> by_id{{{"one", 3, id}, {nullptr, 0, 0}}};
  const std::array<fanwire_outgoing, 1> by_text{{{bytes_of({"A\0B", 3}), bytes_of({"\0", 1})}}};
  EXPECT_OK(fanwire_stream_publish_by_id(stream, by_id.data(), by_id.size(), 1000, nullptr));
  EXPECT_OK(fanwire_stream_publish_burst(stream, by_text.data(), by_text.size(), 2000, nullptr));
  publish("K", "now");
  EXPECT_OK(fanwire_stream_flush(stream));
  EXPECT_EQ(fanwire_stream_last_sequence(stream), 4);
  EXPECT_OK(fanwire_engine_close(std::exchange(engine, nullptr)));

  const Received got = read(stored);
  EXPECT_THAT(got.messages, ElementsAre("1 ID one", "2  ", std::string("3 A\0B \0", 7), "4 K now"));
  EXPECT_THAT(got.times, ElementsAre(1000, 1000, 2000, testing::Gt(1'700'000'000'000'000'000)));
  EXPECT_THAT(got.kinds, ElementsAre(FANWIRE_EVENT_SUBSCRIBED, FANWIRE_EVENT_END));
  fanwire_range range = {};
  EXPECT_OK(fanwire_read_range("s", dir.path().c_str(), nullptr, &range));
  EXPECT_EQ(
      std::tuple(range.first_sequence, range.last_sequence, range.first_time, range.last_time),
      std::tuple(1U, 4U, 1000, got.times.back()));
}

void copy_text(void* context, void* space, size_t size) {
  static_cast<const std::string*>(context)->copy(static_cast<char*>(space), size);
}

// Reading back checks each record's checksum.
TEST_F(CApi, payloads_of_any_size_are_written_in_place_across_segments_and_refusals) {
  fanwire_key_id id = 0;
  EXPECT_OK(fanwire_stream_key(stream, fanwire_text("K"), &id));
  std::string text(FANWIRE_PAYLOAD_MAX, ' ');
  for (std::size_t at = 0; at < text.size(); ++at) text[at] = static_cast<char>(at % 251 + 1);
  std::vector<std::string> expected;
  std::vector<std::int64_t> times;
  for (std::size_t round = 1; round <= 9; ++round) {
    fanwire_batch batch;
    EXPECT_OK(fanwire_batch_begin(&batch, stream, static_cast<std::int64_t>(round)));
    for (std::size_t size = 0; size <= 300; ++size) {
      const std::size_t claimed = size == 30 * round ? text.size() : size;
      EXPECT_OK(fanwire_batch_claim(&batch, id, claimed, copy_text, &text));
      expected.push_back(std::to_string(expected.size() + 1) + " K " + text.substr(0, claimed));
      times.push_back(static_cast<std::int64_t>(round));
      if (size != round) continue;
      EXPECT_EQ(fanwire_batch_claim(&batch, id + 1, 1, copy_text, &text), FANWIRE_UNKNOWN_KEY);
      EXPECT_EQ(fanwire_batch_claim(&batch, id, SIZE_MAX, copy_text, &text),
                FANWIRE_PAYLOAD_TOO_LARGE);
    }
    fanwire_batch_end(&batch);
  }
  EXPECT_OK(fanwire_engine_close(std::exchange(engine, nullptr)));
  const Received got = read(stored);
  EXPECT_TRUE(got.messages == expected);
  EXPECT_EQ(got.times, times);
}

TEST_F(CApi, a_refused_batch_leaves_the_open_ones_time) {
  Received got;
  EXPECT_OK(fanwire_subscribe(poller, "s", &live, nullptr));
  poll_until(got, [&] { return got.kinds.size() == 2; });
  std::string text = "bid";
  fanwire_batch batch;
  fanwire_batch second;
  for (const std::int64_t time : {500, 400}) {
    EXPECT_OK(fanwire_batch_begin(&batch, stream, time));
    EXPECT_EQ(fanwire_batch_begin(&second, stream, 0), FANWIRE_FAILED);
    EXPECT_OK(fanwire_batch_claim(&batch, 0, 3, copy_text, &text));
    fanwire_batch_end(&batch);
  }
  poll_until(got, [&] { return got.messages.size() == 2; });
  EXPECT_THAT(got.times, ElementsAre(500, 500));
}

TEST_F(CApi, a_batch_is_delivered_at_its_end_and_only_one_is_open) {
  Received got;
  EXPECT_OK(fanwire_subscribe(poller, "s", &live, nullptr));
  poll_until(got, [&] { return got.kinds.size() == 2; });
  std::string text = "bid";
  fanwire_batch batch;
  fanwire_batch second;
  EXPECT_OK(fanwire_batch_begin(&batch, stream, 0));
  EXPECT_OK(fanwire_batch_claim(&batch, 0, 3, copy_text, &text));
  EXPECT_EQ(fanwire_batch_begin(&second, stream, 0), FANWIRE_FAILED);
  EXPECT_EQ(fanwire_batch_claim(&second, 0, 0, copy_text, &text), FANWIRE_BAD_ARGUMENT);
  fanwire_batch_end(&second);
  EXPECT_OK(fanwire_batch_claim(&batch, 0, 2, copy_text, &text));
  poll_until(got, [] { return true; });
  EXPECT_THAT(got.messages, IsEmpty());

  fanwire_batch_end(&batch);
  EXPECT_EQ(fanwire_batch_claim(&batch, 0, 0, copy_text, &text), FANWIRE_BAD_ARGUMENT);
  fanwire_batch_end(&batch);
  publish("", "ask");
  poll_until(got, [&] { return got.messages.size() == 3; });
  EXPECT_THAT(got.messages, ElementsAre("1  bid", "2  bi", "3  ask"));
}

TEST_F(CApi, a_forked_child_can_neither_use_nor_close_what_it_inherits) {
  const fanwire_publisher_options options = {dir.path().c_str(), 0};
  fanwire_publisher* publisher = nullptr;
  fanwire_subscription* subscription = nullptr;
  EXPECT_OK(fanwire_publisher_create("s", &options, &publisher));
  EXPECT_OK(fanwire_subscribe(poller, "s", &live, &subscription));
  const fanwire_bytes text = fanwire_text("K");
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    fanwire_batch batch;
    const std::array statuses = {fanwire_stream_publish(stream, text, text),
                                 fanwire_batch_begin(&batch, stream, 0),
                                 fanwire_publish(publisher, text, text),
                                 fanwire_subscription_add_key(subscription, text),
                                 fanwire_wait(poller, 0),
                                 fanwire_engine_run(engine)};
    const bool refused =
        std::ranges::count(statuses, FANWIRE_BAD_ARGUMENT) == std::ssize(statuses) &&
        strstr(fanwire_last_error(), "parent process") != nullptr;
    fanwire_subscription_close(subscription);
    fanwire_poller_close(poller);
    fanwire_publisher_close(publisher);
    fanwire_engine_close(engine);
    const bool has_its_own = fanwire_poller_create(FANWIRE_WAIT_SPIN, &poller) == FANWIRE_OK &&
                             fanwire_wait(poller, 0) == FANWIRE_DONE;
    _exit(refused && has_its_own ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);

  EXPECT_OK(fanwire_publish(publisher, text, fanwire_text("parent")));
  while (fanwire_stream_poll(stream) == 0) std::this_thread::yield();
  Received got;
  poll_until(got, [&] { return !got.messages.empty(); });
  EXPECT_THAT(got.messages, ElementsAre("1 K parent"));
  EXPECT_OK(fanwire_publisher_close(publisher));
  fanwire_subscription_close(subscription);
}

TEST_F(CApi, arrays_of_every_small_size_are_published_whole_up_to_a_refusal) {
  std::string letters(3 * 72, ' ');
  for (std::size_t at = 0; at < letters.size(); ++at) letters[at] = static_cast<char>(at);
  std::array<fanwire_key_id, 3> keys{0, 0, 77};
  EXPECT_OK(fanwire_stream_key(stream, fanwire_text("K"), &keys[1]));
  std::vector<std::string> expected;
  for (std::size_t size = 0; size <= 72; ++size) {
    const std::size_t count = 2 + size / 16 % 2;
    std::size_t taken = 0;
    EXPECT_EQ(
        fanwire_stream_publish_array(stream, keys.data(), letters.data(), size, count, 0, &taken),
        count == 2 ? FANWIRE_OK : FANWIRE_UNKNOWN_KEY);
    EXPECT_EQ(taken, 2);
    expected.push_back(std::to_string(2 * size + 1) + "  " + letters.substr(0, size));
    expected.push_back(std::to_string(2 * size + 2) + " K " + letters.substr(size, size));
  }
  EXPECT_OK(fanwire_engine_close(std::exchange(engine, nullptr)));
  Received got;
  EXPECT_OK(fanwire_subscribe(poller, "s", &stored, nullptr));
  poll_until(got, [&] { return fanwire_poller_done(poller); });
  EXPECT_EQ(got.messages, expected);
}

TEST_F(CApi, keys_prefixes_and_positions_pick_messages) {
  for (std::int64_t time = 10; const char* key : {"AAPL", "MSFT", "MU", "AAPL", "IBM"}) {
    const fanwire_outgoing message{fanwire_text(key), fanwire_text("x")};
    EXPECT_OK(fanwire_stream_publish_burst(stream, &message, 1, time++, nullptr));
  }
  fanwire_subscribe_options options = stored;
  options.from = {FANWIRE_AT_SEQUENCE, 2, 0, nullptr};
  options.until = {FANWIRE_AT_TIME, 0, 13, nullptr};
  EXPECT_THAT(read(options).messages, ElementsAre("2 MSFT x", "3 MU x"));

  const fanwire_bytes key = fanwire_text("AAPL");
  const fanwire_bytes prefix = fanwire_text("M");
  options = stored;
  options.from.kind = FANWIRE_AT_SNAPSHOT;
  options.keys = &key;
  options.prefixes = &prefix;
  options.key_count = options.prefix_count = 1;
  EXPECT_THAT(read(options).messages, ElementsAre("2 MSFT x", "3 MU x", "4 AAPL x"));
}

TEST_F(CApi, runs_carry_live_messages_to_every_tag_and_follow_a_change_of_keys) {
  const fanwire_bytes key = fanwire_text("A");
  fanwire_subscription* keyed = nullptr;
  for (const std::uint64_t tag : {1U, 2U}) {
    live.tag = tag;
    EXPECT_OK(fanwire_subscribe(poller, "s", &live, nullptr));
  }
  live.tag = 4;
  live.keys = &key;
  live.key_count = 1;
  EXPECT_OK(fanwire_subscribe(poller, "s", &live, &keyed));
  EXPECT_OK(fanwire_subscription_add_prefix(keyed, fanwire_text("B")));
  EXPECT_OK(fanwire_subscription_remove_key(keyed, key));
  Received got;
  poll_until(got, [&] { return std::ranges::count(got.kinds, FANWIRE_EVENT_CAUGHT_UP) == 3; });

  publish("A", "a");
  publish("BB", "b");
  poll_until(got, [&] { return got.messages.size() >= 5; });
  std::map<std::string, std::uint64_t> tags;
  for (std::size_t at = 0; at < got.tags.size(); ++at) tags[got.messages[at]] += got.tags[at];
  EXPECT_THAT(tags, ElementsAre(testing::Pair("1 A a", 1 + 2), testing::Pair("2 BB b", 1 + 2 + 4)));
  EXPECT_EQ(fanwire_wait(poller, 0), FANWIRE_TIMED_OUT);

  fanwire_poller_close(std::exchange(poller, nullptr));
  EXPECT_TRUE(fanwire_subscription_ended(keyed));
  EXPECT_OK(fanwire_subscription_add_key(keyed, key));
  fanwire_subscription_close(keyed);
}

TEST_F(CApi, a_publisher_reaches_a_running_engine_and_then_names_its_absence) {
  std::jthread sequencer([&] { EXPECT_OK(fanwire_engine_run(engine)); });
  fanwire_publisher_options options = {dir.path().c_str(), 0};
  fanwire_publisher* patient = nullptr;
  fanwire_publisher* hasty = nullptr;
  EXPECT_OK(fanwire_publisher_create("s", &options, &patient));
  options.patience_ms = 1;
  EXPECT_OK(fanwire_publisher_create("s", &options, &hasty));
  EXPECT_OK(fanwire_publish(patient, fanwire_text("K"), fanwire_text("v")));
  EXPECT_OK(fanwire_publisher_flush(patient));
  EXPECT_EQ(fanwire_publisher_journalled(patient), 1);
  EXPECT_OK(fanwire_publisher_close(patient));
  fanwire_engine_stop(engine);
  sequencer.join();

  EXPECT_OK(fanwire_publish(hasty, fanwire_text("K"), fanwire_text("lost")));
  EXPECT_EQ(fanwire_publisher_close(hasty), FANWIRE_NO_ENGINE);
  EXPECT_THAT(read(stored).messages, ElementsAre("1 K v"));
}

TEST_F(CApi, a_cursor_resumes_after_what_was_committed) {
  for (const char* payload : {"a", "b", "c"}) publish("K", payload);
  stored.cursor = "mine";
  fanwire_subscription* subscription = nullptr;
  Received got;
  EXPECT_OK(fanwire_subscribe(poller, "s", &stored, &subscription));
  poll_until(got, [&] { return fanwire_poller_done(poller); });
  EXPECT_OK(fanwire_subscription_commit_through(subscription, 1));
  fanwire_subscription_close(subscription);
  EXPECT_THAT(read(stored).messages, ElementsAre("2 K b", "3 K c"));
}

TEST_F(CApi, a_gap_is_an_event_or_else_an_error_after_which_polling_goes_on) {
  stream_options.retain_count = 1;
  EXPECT_OK(fanwire_engine_open(engine, "short", &stream_options, &stream));
  for (int count = 0; count < 8; ++count) publish("", std::string(fanwire::payload_bytes_max, 'x'));
  fanwire_range range = {};
  // Two whole segments of three messages go.
  for (int tries = 0; tries < 60'000 && range.first_sequence != 7; ++tries) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    fanwire_read_range("short", dir.path().c_str(), nullptr, &range);
  }
  stored.from = {FANWIRE_AT_SEQUENCE, 1, 0, nullptr};
  const Received told = read(stored, "short");
  EXPECT_EQ(std::tuple(told.gap.gap_cause, told.gap.gap_first, told.gap.gap_count),
            std::tuple(FANWIRE_GAP_REMOVED, 1U, 6U));

  Received got;
  EXPECT_OK(fanwire_subscribe(poller, "short", &stored, nullptr));
  EXPECT_EQ(fanwire_poller_run(poller, Received::on_message, nullptr, &got), FANWIRE_FAILED);
  EXPECT_EQ(fanwire_last_error(), told.gap_reason);
  EXPECT_THAT(got.messages, IsEmpty());
  EXPECT_OK(fanwire_poller_run(poller, Received::on_message, nullptr, &got));
  EXPECT_EQ(got.messages.size(), 2);
}

TEST_F(CApi, a_refused_message_has_its_own_status_and_ends_its_burst) {
  const std::string large(fanwire::payload_bytes_max + 1, 'x');
  const std::array<fanwire_outgoing, 3> burst{{{fanwire_text("A"), fanwire_text("kept")},
                                               {fanwire_text("B"), bytes_of(large)},
                                               {fanwire_text("C"), fanwire_text("not")}}};
  std::size_t taken = 9;
  EXPECT_EQ(fanwire_stream_publish_burst(stream, burst.data(), burst.size(), 0, &taken),
            FANWIRE_PAYLOAD_TOO_LARGE);
  EXPECT_EQ(taken, 1);
  fanwire_key_id id = 0;
  EXPECT_EQ(fanwire_stream_key(stream, {large.data(), 256}, &id), FANWIRE_KEY_TOO_LONG);
  EXPECT_THAT(fanwire_last_error(), HasSubstr("255"));
  const fanwire_outgoing_by_id unknown{"8 bytes.", 8, 77};
  EXPECT_EQ(fanwire_stream_publish_by_id(stream, &unknown, 1, 0, &taken), FANWIRE_UNKNOWN_KEY);
  EXPECT_THAT(read(stored).messages, ElementsAre("1 A kept"));
}

TEST_F(CApi, bad_arguments_give_a_status_and_a_cause) {
  const auto expect = [](fanwire_status status, fanwire_status wanted, const char* cause) {
    EXPECT_EQ(status, wanted) << cause;
    EXPECT_THAT(fanwire_last_error(), HasSubstr(cause));
  };
  const auto subscribe = [&](const fanwire_subscribe_options& options) {
    return fanwire_subscribe(poller, "s", &options, nullptr);
  };
  fanwire_stream* other = stream;
  expect(fanwire_engine_open(engine, "../up", nullptr, &other), FANWIRE_FAILED, "../up");
  EXPECT_EQ(other, nullptr);
  expect(fanwire_engine_open(engine, nullptr, nullptr, &other), FANWIRE_BAD_ARGUMENT, "name");
  expect(fanwire_engine_create(nullptr, nullptr), FANWIRE_BAD_ARGUMENT, "engine");
  expect(fanwire_stream_publish(nullptr, {}, {}), FANWIRE_BAD_ARGUMENT, "the stream");
  expect(fanwire_stream_publish(stream, {}, {nullptr, 1}), FANWIRE_BAD_ARGUMENT, "payload");
  expect(fanwire_publish(nullptr, {}, {}), FANWIRE_BAD_ARGUMENT, "the publisher");
  expect(fanwire_poll(poller, nullptr, nullptr, nullptr, nullptr), FANWIRE_BAD_ARGUMENT,
         "on_message");
  expect(fanwire_subscription_commit(nullptr), FANWIRE_BAD_ARGUMENT, "the subscription");
  expect(fanwire_subscribe(poller, "absent", &live, nullptr), FANWIRE_FAILED, "absent");

  fanwire_subscribe_options options = live;
  options.from = {FANWIRE_AT_SEQUENCE, 5, 0, nullptr};
  options.until = {FANWIRE_AT_SEQUENCE, 4, 0, nullptr};
  expect(subscribe(options), FANWIRE_BAD_ARGUMENT, "backwards");
  options.from.kind = static_cast<fanwire_position_kind>(7);
  expect(subscribe(options), FANWIRE_BAD_ARGUMENT, "fanwire_position_kind");
  options = live;
  options.key_count = 1;
  expect(subscribe(options), FANWIRE_BAD_ARGUMENT, "keys");
  options = live;
  options.dir = "";
  expect(subscribe(options), FANWIRE_BAD_ARGUMENT, "folder");
  fanwire_remote* remote = nullptr;
  expect(fanwire_connect(nullptr, &remote), FANWIRE_FAILED, "either addresses or etcd");
  fanwire_remote_options host = {};
  host.etcd.endpoints = "ftp://127.0.0.1";
  expect(fanwire_connect(&host, &remote), FANWIRE_FAILED, "ftp");
  host.secret_file = "";
  expect(fanwire_connect(&host, &remote), FANWIRE_BAD_ARGUMENT, "secret");
  std::thread([] { EXPECT_STREQ(fanwire_last_error(), ""); }).join();

  EXPECT_OK(fanwire_engine_close(nullptr));
  EXPECT_OK(fanwire_publisher_close(nullptr));
  fanwire_subscription_close(nullptr);
  fanwire_remote_close(nullptr);
}

TEST_F(CApi, a_handlers_exception_does_not_escape) {
  publish("K", "v");
  EXPECT_OK(fanwire_subscribe(poller, "s", &stored, nullptr));
  const auto throws = [](void*, const fanwire_message*) { throw 1; };
  EXPECT_EQ(fanwire_poller_run(poller, throws, nullptr, nullptr), FANWIRE_FAILED);
}

TEST_F(CApi, another_thread_stops_a_wait) {
  Received got;
  EXPECT_OK(fanwire_subscribe(poller, "s", &live, nullptr));
  poll_until(got, [&] { return got.kinds.size() == 2; });
  const std::jthread stopper([&] { fanwire_poller_stop(poller); });
  EXPECT_EQ(fanwire_wait(poller, -1), FANWIRE_DONE);
}

}  // namespace
