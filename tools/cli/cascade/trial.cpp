#include "cascade/trial.hpp"

#include <absl/strings/match.h>

#include <algorithm>
#include <cstdio>

#include "cascade/bell.hpp"
#include "cascade/finder.hpp"
#include "cascade/schema.hpp"
#include "cascade/topology_text.hpp"
#include "fanwire/connect.hpp"
#include "fanwire/publisher.hpp"

namespace fanwire::cli {
namespace {

using namespace std::chrono_literals;
using cascade::Address;
using cascade::Topology;
using Clock = std::chrono::steady_clock;

constexpr std::size_t origin_host = 10;

Address address_of(const std::string& network, std::size_t host) {
  return port::parse_endpoint(fmt::format("{}{}:7000", network, host));
}

std::string payload_of(Sequence sequence) {
  return fmt::format("synthetic message {:022}", sequence);
}

bool is_whole(const Topology& topology, Address without) {
  if (topology.tiers.empty() || topology.shortfall.relays != 0) return false;
  for (const auto& tier : topology.tiers) {
    for (const Topology::Node& node : tier) {
      const bool is_last = &tier == &topology.tiers.back();
      if (node.address == without || node.state != Topology::Node::State::live ||
          node.upstream != node.parent || node.subscribers != (is_last ? Trial::fanout : 0)) {
        return false;
      }
    }
  }
  return topology.tiers.back().size() * Trial::fanout == Trial::subscribers;
}

[[noreturn]] void throw_ended(Address address, const Subprocess& node) {
  throw Error(fmt::format("the node {} has ended: {}", to_string(address), node.output()));
}

/// False if etcd was too slow for `ask`, or for the origin's lease, as on a busy machine.
bool answers(const std::function<void()>& ask) {
  try {
    ask();
    return true;
  } catch (const cascade::Unreachable&) {
    return false;
  } catch (const cascade::Unannounced&) {
    return false;
  }
}

}  // namespace

Trial::Trial(Setup setup) : setup_(std::move(setup)), etcd_(setup_.dir, {.network = network_}) {
  etcd_.wait_until_ready();
  start(origin_host, {"serve", stream});
  for (std::size_t index = 1; index <= setup_.relays; ++index)
    start(origin_host + index, {"relay"});
  for (std::size_t index = 0; index < subscribers; ++index) {
    std::optional<cascade::Finder> finder;
    wait_for("the origin's announcement",
             [&] { return answers([&] { finder.emplace(etcd_.client(), stream); }); });
    poller_.subscribe(stream, {.from = Position::earliest(),
                               .tag = index,
                               .remote = connect_through(
                                   [finder](std::string_view) { return finder->addresses(); },
                                   {.keep_trying = true})});
  }
  receiver_ = in_background([this](const std::stop_token& stop) { receive(stop); });
  publisher_ = in_background([this](const std::stop_token& stop) { publish(stop); });
}

Trial::~Trial() = default;

void Trial::start(std::size_t host, std::vector<std::string> words) {
  const Address address = address_of(network_, host);
  words.insert(words.begin(), setup_.binary);
  words.insert(words.end(),
               {"--dir", setup_.dir / std::to_string(host), "--etcd", etcd_.url(), "--listen",
                to_string(address_of(network_, host)), "--fanout", std::to_string(fanout),
                // Fifteen journals share one disk here.
                "--segment-size", "4MiB"});
  const std::filesystem::path log = setup_.dir / fmt::format("{}.log", host);
  std::unique_ptr<Subprocess> node;
  wait_for("the node " + to_string(address), [&] {
    // A node exits if etcd is slow to answer at its start, and a service manager starts it again.
    if (node && node->has_ended()) {
      if (!absl::StrContains(node->output(), "etcd")) throw_ended(address, *node);
      node.reset();
      remove(log);
    }
    if (!node) node = std::make_unique<Subprocess>(words, log);
    return absl::StrContains(node->output(), "serving");
  });
  nodes_[address] = std::move(node);
}

Topology Trial::wait_until_whole(Address without) {
  Topology topology;
  const auto read = [&] {
    topology = cascade::read_topology(etcd_.client(), stream, log_to_standard_error);
  };
  wait_for(
      "a whole tree", [&] { return answers(read) && is_whole(topology, without); },
      [&] { std::fputs(to_text(stream, topology).c_str(), stderr); });
  return topology;
}

Trial::Repair Trial::strike(Address relay, int signal) {
  {
    const std::lock_guard lock(mutex_);
    longest_pause_ = {};
  }
  const cascade::Time began = Clock::now();
  std::unique_ptr<Subprocess> struck = std::move(nodes_.at(relay));
  nodes_.erase(relay);
  struck->signal(signal);
  wait_until_whole(relay);
  const cascade::Span replaced = Clock::now() - began;
  struck.reset();
  const Sequence published = published_;
  wait_for("delivery", [&] {
    const std::lock_guard lock(mutex_);
    return std::ranges::min(progress_, {}, &Progress::next).next > published;
  });
  const std::lock_guard lock(mutex_);
  return {longest_pause_, replaced};
}

Sequence Trial::finish() {
  publisher_ = {};
  wait_for("the last messages", [&] {
    const std::lock_guard lock(mutex_);
    return std::ranges::all_of(progress_,
                               [&](const Progress& one) { return one.next == published_ + 1; });
  });
  return published_;
}

void Trial::wait_for(std::string_view what, const std::function<bool()>& condition,
                     const std::function<void()>& explain) {
  const cascade::Time deadline = Clock::now() + 60s;
  for (auto pause = 5ms; !condition(); pause = std::min(pause * 2, 50ms)) {
    std::this_thread::sleep_for(pause);
    setup_.check_stop();
    for (const auto& [address, node] : nodes_) {
      if (node->has_ended()) throw_ended(address, *node);
    }
    if (Clock::now() > deadline) {
      if (explain) explain();
      throw Error(fmt::format("gave up waiting for {}", what));
    }
    const std::lock_guard lock(mutex_);
    if (failure_) std::rethrow_exception(failure_);
  }
}

std::jthread Trial::in_background(std::function<void(const std::stop_token&)> work) {
  return std::jthread([this, work = std::move(work)](const std::stop_token& stop) {
    try {
      work(stop);
    } catch (...) {
      const std::lock_guard lock(mutex_);
      failure_ = std::current_exception();
    }
  });
}

void Trial::publish(const std::stop_token& stop) {
  constexpr int burst = 10;
  Publisher publisher(stream, {.dir = setup_.dir / std::to_string(origin_host)});
  while (cascade::rest(stop, 1ms * burst)) {
    auto batch = publisher.batch();
    for (int i = 0; i < burst; ++i) check(batch.publish("key", payload_of(++published_)));
  }
  check(publisher.flush());
}

void Trial::receive(const std::stop_token& stop) {
  const std::stop_callback on_stop(stop, [this] { poller_.stop(); });
  poller_.run([this](const Message& message) {
    const cascade::Time now = Clock::now();
    const std::lock_guard lock(mutex_);
    Progress& progress = progress_[message.tag];
    if (message.sequence != progress.next || message.text() != payload_of(progress.next)) {
      throw Error(fmt::format("subscriber {} got something else in place of message {}",
                              message.tag, progress.next));
    }
    if (progress.next > 1) longest_pause_ = std::max(longest_pause_, now - progress.at);
    progress = {progress.next + 1, now};
  });
}

}  // namespace fanwire::cli
