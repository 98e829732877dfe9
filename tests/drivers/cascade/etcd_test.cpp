// The client, against real etcd.
#include "cascade/lease.hpp"
#include "cascade/mirror.hpp"
#include "etcd_fixture.hpp"

namespace fanwire::cascade {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::Not;

/// For what the client itself never asks of etcd.
void administer(const EtcdOptions& options, const std::string& path, const std::string& body) {
  std::string reply;
  Http http(options);
  ASSERT_EQ(http.post({.url = options.endpoints[0] + "/v3/" + path,
                       .body = body,
                       .headers = {},
                       .on_data = [&](std::string_view data) { reply += data; },
                       .patience = [] { return 60s; }}),
            200)
      << reply;
}

auto reading_with(const EtcdOptions& options) {
  return [options] { static_cast<void>(Etcd(options).read({"k"})); };
}

/// What a mirror has told so far.
class Copy {
 public:
  Copy(const Etcd& etcd, std::vector<Etcd::Keys> ranges)
      : mirror_(etcd, std::move(ranges), 1h, bell_) {}

  bool comes_to(const std::map<std::string, std::string>& wanted) {
    return eventually([&] {
      for (const auto& [key, entry] : mirror_.take().value_or(Mirror::Changes())) {
        values_.erase(key);
        if (entry) values_[key] = entry->value;
      }
      return values_ == wanted;
    });
  }

 private:
  Bell bell_;
  Mirror mirror_;
  std::map<std::string, std::string> values_;
};

TEST(etcd_options, urls_are_taken_as_people_write_them) {
  EXPECT_THAT(checked({.endpoints = {"a, HTTP://b:1/,", "https://[::1]", "c:7"}}).endpoints,
              ElementsAre("http://a:2379", "http://b:1", "https://[::1]:2379", "http://c:7"));
  EXPECT_EQ(checked({.endpoints = {"a"}, .prefix = "/x"}).prefix, "/x/");
  for (const char* bad : {"", "ftp://a", "file:///a", "http://a/v3", "http://a:99999", "http://"}) {
    EXPECT_THROW(static_cast<void>(checked({.endpoints = {bad}})), Error) << bad;
  }
  EXPECT_THAT(
      [] { static_cast<void>(checked({.endpoints = {"http://me:sesame@a"}})); },
      ThrowsMessage<Error>(AllOf(HasSubstr("--etcd-credentials"), Not(HasSubstr("sesame")))));
  EXPECT_THAT([] { static_cast<void>(checked({.endpoints = {"http://a"}, .ca_file = "ca"})); },
              ThrowsMessage<Error>(HasSubstr("not https")));
}

TEST_F(WithEtcd, keys_hold_any_bytes_and_guards_hold_only_for_their_revision) {
  const std::string bytes("\0\xff\n\"", 4);
  const Revision first = put("a/1", bytes);
  put("a/2", "");
  put("a0", "outside");
  EXPECT_EQ(etcd.read({"a/"}).entries.size(), 2);
  EXPECT_EQ(get("a/1"), (Etcd::Entry{"a/1", bytes, first}));

  const Etcd::Write write{"b", "x"};
  EXPECT_FALSE(etcd.write({&write, 1}, {{"a/1", 0}}));
  EXPECT_TRUE(etcd.write({&write, 1}, {{"a/1", first}}));
  put("a/1", std::nullopt);
  EXPECT_FALSE(etcd.write({&write, 1}, {{"a/1", first}}));
  EXPECT_TRUE(etcd.write({&write, 1}, {{"a/1", 0}}));

  EtcdOptions neighbour = patient(server.client());
  neighbour.prefix = "/fanwire2";
  EXPECT_TRUE(Etcd(neighbour).read({""}).entries.empty());
}

TEST_F(WithEtcd, a_lease_that_ended_is_replaced_and_one_out_of_reach_is_not_relied_on) {
  Bell bell;
  {
    const Lease lease(etcd, 2s, bell, [](std::string_view) {});
    LeaseId first{};
    ASSERT_TRUE(eventually([&] { return (first = lease.held()) != LeaseId::none; }));
    etcd.revoke(first);
    EXPECT_FALSE(etcd.keep_alive(first, 20s));
    EXPECT_TRUE(eventually([&] { return lease.held() != first && lease.held() != LeaseId::none; }));
    server.member().signal(SIGSTOP);
    EXPECT_TRUE(eventually([&] { return lease.held() == LeaseId::none; }));
    server.member().signal(SIGCONT);
    EXPECT_TRUE(eventually([&] { return lease.held() != LeaseId::none; }));
  }
  {
    const Lease lease(etcd, 600s, bell, [](std::string_view) {});
    put("k", "v", lease.held());
  }
  EXPECT_EQ(get("k").revision, 0) << "it was not revoked";
}

TEST_F(WithEtcd, a_mirror_follows_several_ranges_through_large_events_and_a_restart) {
  put("a/1", "before");
  Copy copy(etcd, {"a/", "b"});
  EXPECT_TRUE(copy.comes_to({{"a/1", "before"}}));
  const std::string large(300'000, 'x');
  put("b", large);
  put("b2", "outside");
  put("a/1", std::nullopt);
  EXPECT_TRUE(copy.comes_to({{"b", large}}));
  server.start();
  server.wait_until_ready();
  put("b", std::nullopt);
  put("a/2", "after");
  EXPECT_TRUE(copy.comes_to({{"a/2", "after"}}));
}

TEST_F(WithEtcd, a_watch_from_a_compacted_revision_ends_instead_of_falling_silent) {
  const Revision old = put("k", "1");
  put("k", "2");
  administer(server.client(), "kv/compaction", fmt::format(R"({{"revision":{}}})", put("k", "3")));
  EXPECT_THAT([&] { etcd.watch({"k"}, old - 1, 1h, [](const Etcd::Entry&, bool) {}); },
              ThrowsMessage<Error>(HasSubstr("cancelled")));
}

TEST_F(WithEtcd, a_mirror_reads_again_and_so_notices_a_server_that_hangs) {
  EtcdOptions hasty = server.client();
  hasty.timeout = 500ms;
  Bell bell;
  Mirror mirror(Etcd(hasty), {"k"}, 200ms, bell);
  ASSERT_TRUE(eventually([&] { return mirror.take().has_value(); }));
  server.member().signal(SIGSTOP);
  EXPECT_TRUE(eventually([&] { return !mirror.take(); }));
  EXPECT_THAT(reading_with(hasty), ThrowsMessage<Error>(HasSubstr("no answer within 500 ms")));
}

TEST_F(WithEtcd, ignores_a_proxy_in_the_environment) {
  // Nothing listens there.
  setenv("http_proxy", (server.url().substr(0, server.url().rfind(':')) + ":1").c_str(), 1);
  unsetenv("no_proxy");
  unsetenv("NO_PROXY");
  EXPECT_NO_THROW(reading_with(patient(server.client()))());
  unsetenv("http_proxy");
}

TEST(etcd, goes_on_with_another_member_and_names_each_when_none_answers) {
  const ScratchDir dir;
  LocalEtcd cluster(dir.path(), {.members = 3,
                                 .flags = {"--unsafe-no-fsync", "--heartbeat-interval=50",
                                           "--election-timeout=500"}});
  cluster.wait_until_ready();
  Etcd etcd(cluster.client());
  Copy copy(etcd, {"k"});
  // Whichever it uses is among those that fail in turn.
  for (std::size_t failed = 0; failed < 3; ++failed) {
    cluster.member(failed).kill_now();
    const Etcd::Write write{"k", std::to_string(failed)};
    ASSERT_TRUE(eventually([&] {
      try {
        return etcd.write({&write, 1}).has_value();
      } catch (const Unreachable&) {  // They are electing a leader.
        return false;
      }
    }));
    EXPECT_TRUE(copy.comes_to({{"k", *write.value}}));
    cluster.start(failed);
  }
  for (std::size_t i = 0; i < 3; ++i) cluster.member(i).kill_now();
  EXPECT_THAT(reading_with(cluster.client()),
              ThrowsMessage<Error>(AllOf(
                  HasSubstr("cannot reach etcd at " + cluster.url(0) + ": Connection refused"),
                  HasSubstr(cluster.url(1)), HasSubstr(cluster.url(2)))));
}

TEST(etcd, verifies_the_server_shows_a_certificate_and_logs_in_again_after_a_restart) {
  const ScratchDir dir;
  const std::string network = random_loopback_network();
  const auto certify = [&](const std::string& name) {
    std::string path = dir.path() / name;
    // With authentication on, etcd's gateway refuses a certificate that has a common name.
    Subprocess openssl(
        {"openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
         "-nodes", "-subj", "/O=" + name, "-addext", "subjectAltName=IP:" + network + "1", "-out",
         path, "-keyout", path + ".key"},
        dir.path() / "openssl.log");
    EXPECT_EQ(openssl.wait(), 0) << openssl.output();
    return path;
  };
  const std::string ours = certify("ours");
  const std::string theirs = certify("theirs");
  LocalEtcdOptions local{.network = network, .scheme = "https", .flags = quick_flags()};
  local.flags.insert(local.flags.end(),
                     {"--cert-file=" + ours, "--key-file=" + ours + ".key", "--client-cert-auth",
                      "--trusted-ca-file=" + ours, "--bcrypt-cost=4"});
  LocalEtcd server(dir.path(), local);
  EtcdOptions good = patient(server.client());
  good.ca_file = good.cert_file = ours;
  good.key_file = ours + ".key";
  server.wait_until_ready(good);

  const auto but = [&](auto change) {
    EtcdOptions options = good;
    change(options);
    return reading_with(options);
  };
  EXPECT_THAT(but([&](EtcdOptions& o) { o.ca_file = theirs; }),
              ThrowsMessage<Error>(HasSubstr("certificate")));
  EXPECT_THAT(but([&](EtcdOptions& o) { o.ca_file.clear(); }),
              ThrowsMessage<Error>(HasSubstr("certificate")));
  EXPECT_THAT(but([&](EtcdOptions& o) { o.cert_file = o.key_file = ""; }),
              ThrowsMessage<Error>(HasSubstr("cannot reach")));

  administer(good, "auth/user/add", R"({"name":"root","password":"open sesame"})");
  administer(good, "auth/role/add", R"({"name":"root"})");
  administer(good, "auth/user/grant", R"({"user":"root","role":"root"})");
  administer(good, "auth/enable", "{}");
  EXPECT_THAT(reading_with(good), ThrowsMessage<Error>(HasSubstr("needs a login")));
  good.user = "root";
  good.password = "open sesame";
  EXPECT_THAT(but([&](EtcdOptions& o) { o.password = "barley"; }),
              ThrowsMessage<Error>(
                  AllOf(HasSubstr("invalid user ID or password"), Not(HasSubstr("barley")))));

  Etcd etcd(good);
  Copy copy(etcd, {"k"});
  for (const char* value : {"first", "with the token forgotten"}) {
    const Etcd::Write write{"k", value};
    EXPECT_TRUE(etcd.write({&write, 1}));
    EXPECT_TRUE(copy.comes_to({{"k", value}}));
    server.start();
    server.wait_until_ready(good);
  }
}

}  // namespace
}  // namespace fanwire::cascade
