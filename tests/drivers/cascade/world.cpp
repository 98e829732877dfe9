#include "world.hpp"

#include <algorithm>
#include <utility>

#include "addresses.hpp"
#include "cascade/routes.hpp"

namespace fanwire::cascade {

class World::Host final : public DataPlane {
 public:
  Host(World& world, Address at)
      : address(at),
        agent(*this, {world.fanout_},
              is_origin() ? std::vector<std::string>{"s"} : std::vector<std::string>(),
              world.pacing_, [](std::string_view) {}),
        open(is_origin()),
        world_(world) {}

  void carry(const std::string&, const std::vector<Address>& list) override {
    ++world_.tally.carries;
    open = true;
    stream_id_ = 0;
    repoint({}, list, true);
  }
  void repoint(const std::string&, const std::vector<Address>& list, bool move) override {
    upstreams_ = list;
    if (move ? upstream != list.front() : std::ranges::count(list, upstream) == 0) upstream.reset();
    next_try_ = 0;
  }
  void drop(const std::string&) override {
    ++world_.tally.drops;
    if (fault == Fault::none && (relays != 0 || !subscribers.empty()))
      ++world_.tally.dropped_with_children;
    open = fed = false;
    upstream.reset();
  }
  void move_subscribers(const std::string&, const std::vector<Address>& to) override {
    for (std::size_t i = 0; i < to.size() && !subscribers.empty() && is_heard(); ++i) {
      ++world_.tally.moves;
      subscribers.back().route = {to[i]};
      let_go();
    }
  }
  Figures figures(const std::string&) override {
    return {.stream_id = is_origin() ? world_.stream_id_ : stream_id_,
            .last_sequence = sequence_,
            .bytes = sequence_ * 40,
            .subscribers = static_cast<std::uint32_t>(subscribers.size()) +
                           (world_.now_ < ghosts_until_ ? ghosts_ : 0),
            .relays = relays,
            .flowing = is_flowing(),
            .upstream = upstream.value_or(Address())};
  }
  void set_counter(const std::string&, std::string_view, std::uint64_t) override {}

  [[nodiscard]] bool is_origin() const { return address == the_origin; }
  [[nodiscard]] bool is_heard() const {
    return fault != Fault::crash && fault != Fault::deaf && fault != Fault::mute;
  }
  [[nodiscard]] bool is_flowing() const { return open && world_.now_ - fed_at_ <= failover; }
  [[nodiscard]] bool accepts() const { return is_heard() && is_flowing() && (fed || upstream); }
  [[nodiscard]] bool forwards() const { return is_heard() && fed; }

  void run_link() {
    if (!open || is_origin() || fault == Fault::crash) return;
    if (upstream) {
      const Host& above = world_.host(*upstream);
      if (above.is_heard() && fault != Fault::deaf) heard_at_ = world_.now_;
      const bool told_to_go = heard_at_ == world_.now_ && !above.is_flowing();
      if (told_to_go || world_.now_ - heard_at_ >= failover) {
        const auto failed = std::ranges::find(upstreams_, *std::exchange(upstream, {}));
        next_try_ = failed == upstreams_.begin() ? 1 : 0;
      }
    }
    if (upstream || fault == Fault::deaf) return;
    const Host& candidate = world_.host(upstreams_[next_try_++ % upstreams_.size()]);
    if (!candidate.accepts()) return;
    for (const Host* above = &candidate; above->upstream; above = &world_.host(*above->upstream)) {
      if (*above->upstream != address) continue;
      ++world_.tally.loops;
      return;
    }
    upstream = candidate.address;
    heard_at_ = world_.now_;
    if (stream_id_ == 0)
      stream_id_ = candidate.is_origin() ? world_.stream_id_ : candidate.stream_id_;
  }

  /// Messages take no time, so they reach whoever has an unbroken path.
  void receive() {
    const Host* node = this;
    while (node->upstream && node->fault != Fault::deaf && node->fault != Fault::stuck &&
           node->stream_id_ == world_.stream_id_ && world_.host(*node->upstream).is_heard()) {
      node = &world_.host(*node->upstream);
    }
    fed = node->is_origin() && fault != Fault::stuck;
    // Those below a relay that is stuck hear its heartbeats, and know of nothing amiss.
    if (node->is_origin() || node->fault == Fault::stuck) fed_at_ = world_.now_;
    if (!fed) return;
    sequence_ = is_origin() ? sequence_ + world_.messages_per_step : node->sequence_;
  }

  void serve() {
    const Time now = world_.now_;
    if (forwards()) {
      if (!subscribers.empty())
        world_.tally.longest_outage =
            std::max(world_.tally.longest_outage, now - step - served_at_);
      served_at_ = now;
    } else if (!subscribers.empty() &&
               (!open || (now - served_at_ >= failover && !(is_heard() && is_flowing())))) {
      // A gateway counts those that left without a word until they time out.
      ghosts_ = is_heard() ? 0 : static_cast<std::uint32_t>(subscribers.size());
      ghosts_until_ = now + std::chrono::milliseconds(1500);
      while (!subscribers.empty()) let_go();
    }
  }

  void run_agent() {
    const Time now = world_.now_;
    const bool in_touch = world_.etcd_up && fault != Fault::no_etcd && fault != Fault::crash;
    if (in_touch || !world_.etcd_up) {
      renewed_at_ = now;  // etcd renews all leases when it comes back.
    } else if (now - renewed_at_ >= world_.pacing_.lease + std::chrono::milliseconds(500)) {
      world_.cluster_.nodes.erase(address);
    }
    if (fault == Fault::crash) return;
    if (fault == Fault::shut_down) agent.leave();
    if (in_touch && has_new_orders) {
      agent.receive(orders);
    } else if (now - acted_at_ < tick) {
      return;
    }
    has_new_orders = has_new_orders && !in_touch;
    acted_at_ = now;
    agent.act(now, in_touch);
    if (fault == Fault::shut_down && agent.streams() == 0) {
      fault = Fault::crash;
      world_.cluster_.nodes.erase(address);
      return;
    }
    const Report* stored = find_in(world_.cluster_.nodes, address);
    if (!in_touch || (stored != nullptr && !agent.has_news(*stored, now - stored_at_))) return;
    world_.cluster_.nodes[address] = agent.report();
    stored_at_ = now;
    ++world_.tally.etcd_writes;
  }

  const Address address;
  Agent agent;
  Fault fault = Fault::none;
  bool open;
  bool fed = false;
  std::optional<Address> upstream;
  std::uint32_t relays = 0;
  std::vector<Subscriber> subscribers;
  Orders orders;
  bool has_new_orders = false;

 private:
  void let_go() {
    subscribers.back().last_fed = served_at_;
    world_.seeking_.push_back(std::move(subscribers.back()));
    subscribers.pop_back();
  }

  World& world_;
  std::vector<Address> upstreams_;
  std::size_t next_try_ = 0;
  std::uint64_t stream_id_ = 0;
  Sequence sequence_ = 0;
  std::uint32_t ghosts_ = 0;
  Time ghosts_until_, heard_at_, fed_at_, served_at_, renewed_at_, acted_at_, stored_at_;
};

World::World(std::uint64_t seed, std::size_t relays, std::uint32_t fanout)
    : random(seed),
      fanout_(fanout),
      entrances_(std::make_shared<Entrances>(Entrances{the_origin})) {
  for (std::size_t i = 0; i <= relays; ++i) add_relay();
  cluster_.origins["s"] = {the_origin};
  plans_["s"].origin = the_origin;
  run(std::chrono::seconds(1));
}

World::~World() = default;

World::Host& World::host(Address address) const { return *hosts_.at(index_of(address)); }
const Plan& World::plan() const { return plans_.at("s"); }

const Orders& World::orders_of(Address address) const { return host(address).orders; }

void World::add_relay() { hosts_.push_back(std::make_unique<Host>(*this, node_at(hosts_.size()))); }
void World::inflict(Address address, Fault fault) { host(address).fault = fault; }

void World::add_subscribers(std::size_t count) {
  subscribers_ += count;
  seeking_.resize(seeking_.size() + count, {entrances_});
}

void World::remove_subscribers(std::size_t count) {
  for (std::size_t tries = count * 10'000; count > 0 && tries > 0; --tries) {
    std::vector<Subscriber>& some = hosts_[random() % hosts_.size()]->subscribers;
    if (some.empty()) continue;
    some.pop_back();
    --count;
    --subscribers_;
  }
}

void World::replace_planner() {
  coordinator_.reset();
  planner_starts_ = now_ + pacing_.lease + std::chrono::milliseconds(500) + pacing_.take_over();
}

void World::run(Span time) {
  for (const Time end = now_ + time; now_ < end;) advance();
}

Span World::heal(Span limit) {
  const Time start = now_;
  do {
    advance();
  } while (!is_whole() && now_ - start < limit);
  return now_ - start;
}

void World::advance() {
  now_ += step;
  for (const auto& node : hosts_) node->run_link();
  for (const auto& node : hosts_) node->relays = 0;
  for (const auto& node : hosts_) {
    node->receive();
    if (node->upstream && node->fault != Fault::crash) ++host(*node->upstream).relays;
  }
  tally.origin_relays_max = std::max(tally.origin_relays_max, host(the_origin).relays);
  for (const auto& node : hosts_) node->serve();
  for (Subscriber& subscriber : std::exchange(seeking_, {})) seek(std::move(subscriber));
  for (const auto& node : hosts_) node->run_agent();
  if (!etcd_up) {
    coordinator_.reset();
    planner_starts_ = std::max(planner_starts_, now_ + pacing_.take_over());
  }
  if (now_ >= planner_starts_) run_planner();
}

// One address in each step. As a Finder does, it draws from what it last read, and then reads.
void World::seek(Subscriber subscriber) {
  if (subscriber.route.empty()) {
    subscriber.route = draw_route(*subscriber.known, random);
    if (etcd_up) subscriber.known = entrances_;
    ++tally.etcd_reads;
  }
  Host& next = host(subscriber.route.front());
  subscriber.route.erase(subscriber.route.begin());
  if (!next.forwards()) {
    seeking_.push_back(std::move(subscriber));
    return;
  }
  if (subscriber.last_fed != Time()) {
    tally.longest_outage = std::max(tally.longest_outage, now_ - step - subscriber.last_fed);
  }
  subscriber.route.clear();
  next.subscribers.push_back(std::move(subscriber));
}

void World::run_planner() {
  if (!coordinator_)
    coordinator_.emplace(plans_, pacing_,
                         [this](std::string_view line) { log.emplace_back(line); });
  const Decisions& decisions = coordinator_->decide(cluster_, now_);
  if (decisions.plans != plans_) {
    plans_ = decisions.plans;
    ++tally.etcd_writes;
  }
  if (decisions.entrances.at("s") != *entrances_) {
    entrances_ = std::make_shared<Entrances>(decisions.entrances.at("s"));
    ++tally.etcd_writes;
  }
  for (const auto& [address, orders] : decisions.orders) {
    Host& node = host(address);
    if (orders == node.orders) continue;
    node.orders = orders;
    node.has_new_orders = true;
    ++tally.etcd_writes;
  }
}

bool World::is_whole() const {
  for (const auto& tier : plan().tiers) {
    for (const Member& member : tier) {
      const Host& node = host(member.address);
      if (node.fault != Fault::none || !node.fed || node.upstream != member.parent) return false;
    }
  }
  return seeking_.empty() && std::ranges::all_of(hosts_, [](const auto& node) {
           return node->forwards() || node->subscribers.empty();
         });
}

std::size_t World::nodes_over_fanout() const {
  return static_cast<std::size_t>(std::ranges::count_if(hosts_, [this](const auto& node) {
    return node->subscribers.size() + node->relays > fanout_;
  }));
}

std::size_t World::journals() const {
  return static_cast<std::size_t>(std::ranges::count_if(hosts_, [](const auto& node) {
    return node->open && !node->is_origin() && node->fault != Fault::crash;
  }));
}

}  // namespace fanwire::cascade
