// Whatever keeps a subscription from its messages is named.
#include <future>

#include "drivers/remote/fixture.hpp"

namespace fanwire::testing {
namespace {

class Failures : public RemoteTest {
 protected:
  [[nodiscard]] std::filesystem::path secret(const std::string& text) const {
    std::ofstream(dir() / text) << text << " of more than enough letters\n";
    return dir() / text;
  }
  /// Both subscribing and asking must throw it.
  void expect_refusal(std::string_view stream, const ConnectOptions& options,
                      std::string_view cause) {
    const std::shared_ptr<Remote> remote = connect({first_server.address()}, options);
    for (const std::string& error :
         {error_of([&] { Subscriber(stream, {.remote = remote}); }),
          error_of([&] { static_cast<void>(read_range(stream, *remote)); })}) {
      EXPECT_TRUE(contains(error, cause));
      EXPECT_TRUE(contains(error, first_server.address()));
    }
  }
  static Event last_event(Subscriber& subscriber) {
    Story story;
    story.read_to_end(subscriber);
    EXPECT_EQ(story.events.back().kind, Kind::failed);
    EXPECT_EQ(story.lines, Lines{});
    return story.events.back();
  }
};

TEST_F(Failures, a_refusal_at_the_start_throws_its_cause) {
  Stream& stream = serve();
  expect_refusal("other", patient, "no stream named 'other'");
  EXPECT_THROW(
      Subscriber(name, remotely({.from = Position::sequence(5), .until = Position::sequence(2)})),
      BackwardsRange);
  first_server.kill();
  expect_refusal(name, {.timeout = 100ms}, "unreachable");
  first_server.start(stream, dir(), secret("right"));
  expect_refusal(name, {.secret_file = secret("wrong"), .timeout = 60s}, "wrong secret");
  expect_refusal(name, patient, "needs a secret");
}

TEST_F(Failures, bad_addresses_and_secrets_are_refused_at_once) {
  EXPECT_TRUE(contains(error_of([] { static_cast<void>(connect({})); }), "no address"));
  EXPECT_TRUE(
      contains(error_of([] { static_cast<void>(connect({"239.1.1.1:7400"})); }), "one host"));
  EXPECT_TRUE(contains(error_of([&] {
                         static_cast<void>(
                             connect({"127.0.0.1:1"}, {.secret_file = dir() / "none"}));
                       }),
                       "none"));
}

TEST_F(Failures, a_secret_that_changes_during_an_outage_is_told_too) {
  Stream& stream = serve();
  Story story;
  Subscriber subscriber = live(story);
  first_server.gateway.reset();
  story.read_until(subscriber, [&] { return story.count(Kind::engine_lost) != 0; });
  first_server.start(stream, dir(), secret("new"));
  story.read_until(subscriber,
                   [&] { return contains(story.events.back().reason, "needs a secret"); });
  EXPECT_FALSE(subscriber.ended());
}

TEST_F(Failures, a_path_that_drops_large_datagrams_ends_it_even_with_nothing_to_send) {
  serve();
  first_server.port.size_max = 1000;
  // The second address never answers, and so never agrees.
  Subscriber alone(name,
                   remotely({.remote = connect({first_server.address()}, {.keep_trying = true})}));
  Subscriber among(name, remotely({.remote = both({.keep_trying = true})}));
  auto other = std::async(std::launch::async, [&] { return last_event(among); });
  EXPECT_TRUE(contains(last_event(alone).reason, "drops large datagrams"));
  EXPECT_TRUE(contains(other.get().reason, "drops large datagrams"));
}

TEST_F(Failures, a_smaller_mtu_gets_through_such_a_path) {
  publish_story(serve(), 100, 2000);
  first_server.port.size_max = 1000;
  Subscriber subscriber(
      name, remotely({.from = Position::earliest(),
                      .until = Position::now(),
                      .remote = connect({first_server.address()}, {.timeout = 60s, .mtu = 1028})}));
  Story story;
  story.read_to_end(subscriber);
  EXPECT_TRUE(story.lines == history());
}

TEST_F(Failures, a_relay_that_is_cut_off_does_not_look_healthy) {
  serve();
  Story story;
  Subscriber subscriber = live(story);
  first_server.gateway->set_upstream(name, {.cut_off = true});
  story.read_until(subscriber,
                   [&] { return contains(story.events.back().reason, "lost its own upstream"); });
  first_server.gateway->set_upstream(name, {});
  story.read_until(subscriber, [&] { return story.events.back().kind == Kind::caught_up; });
  EXPECT_EQ(story.count(Kind::engine_back), story.count(Kind::engine_lost));
}

TEST_F(Failures, a_stream_that_was_created_again_is_not_spliced) {
  publish_numbered(serve(), 10);
  Story story;
  Subscriber subscriber = live(story, {.cursor = "c"});
  first_server.kill();
  close();
  std::filesystem::remove_all(file(""));
  publish_numbered(serve(), 20);
  EXPECT_EQ(last_event(subscriber).refused, BookmarkRefused::Cause::other_stream);
  subscriber.close();
  EXPECT_TRUE(contains(error_of([&] { Subscriber(name, remotely({.cursor = "c"})); }),
                       "the cursor 'c' cannot resume"));
}

TEST_F(Failures, another_stream_at_another_address_does_not_end_it_while_its_peer_restarts) {
  Stream& stream = serve();
  const ScratchDir other_dir;
  Engine other({.dir = other_dir.path()});
  Story story;
  Server stranger;
  Subscriber subscriber =
      live(story, {.remote = connect({first_server.address(), stranger.address()}, patient)});
  stranger.start(other.open(name, small), other_dir.path());
  first_server.gateway.reset();
  story.read_until(subscriber, [&] { return story.events.back().kind != Kind::caught_up; });
  first_server.start(stream, dir());
  check(stream.publish("k", "v"));
  story.read_until(subscriber, [&] { return !story.lines.empty() || subscriber.done(); });
  EXPECT_EQ(story.lines, Lines{"1 k v"});
}

TEST_F(Failures, a_fork_is_not_spliced) {
  host();
  close();
  std::filesystem::copy_file(file("checkpoint"), dir() / "early");
  publish_numbered(serve(), 10);
  Story story;
  Subscriber subscriber = live(story);
  first_server.kill();
  close();
  std::filesystem::rename(dir() / "early", file("checkpoint"));
  // After the records of two keys and a source, and four messages.
  std::fstream(file("0000000002.segment")).seekp(128 + 7 * 64 + 30).put('?');
  publish_numbered(serve(), 20);
  const Event failure = last_event(subscriber);
  EXPECT_EQ(failure.refused, BookmarkRefused::Cause::forked);
  EXPECT_TRUE(contains(failure.reason, "history was cut after sequence 4"));
}

}  // namespace
}  // namespace fanwire::testing
