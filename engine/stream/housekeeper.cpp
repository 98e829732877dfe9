#include "stream/housekeeper.hpp"

#include <sys/socket.h>

#include "base/error.hpp"
#include "base/headroom.hpp"
#include "base/random.hpp"

namespace fanwire::stream {
namespace {

constexpr std::string_view out_of_descriptors =
    "the engine has reached its descriptor limit; raise it with ulimit -n";

Reply refusal(std::string_view reason) {
  return {.verdict = Reply::Verdict::refused, .reason = reason};
}

}  // namespace

Housekeeper::Housekeeper(Services services, Options options, const base::Placement& placement,
                         Log log)
    : services_(services),
      options_(std::move(options)),
      log_(std::move(log)),
      greeting_{.engine_id = base::random_id(),
                .sequencer_sleeps = options_.sequencer_sleeps,
                .publisher_payload_max = options_.publisher_payload_max},
      listener_(base::Channel::listen(services_.journal.segments.directory().fd(), socket_name)) {
  services_.journal.segments.directory().let_group_write(socket_name);
  epoll_.add(stop_, base::Epoll::signals, stop_token);
  epoll_.add(listener_, EPOLLIN, listener_token);
  epoll_.add(options_.prepared, base::Epoll::signals, prepared_token);
  thread_ = placement.start("fw-control", [this] { run(); });
}

Housekeeper::~Housekeeper() {
  base::signal_eventfd(stop_);
  thread_.join();
  services_.journal.segments.directory().remove_file(socket_name);
  listener_ = {};
}

void Housekeeper::run() {
  for (;;) {
    for (const epoll_event& event : epoll_.wait(tidy())) {
      try {
        switch (const std::uint64_t token = event.data.u64) {
          case stop_token:
            return;
          case listener_token:
            accept_client();
            break;
          case prepared_token:
            announce_segment();
            break;
          default:
            serve(token);
        }
      } catch (const std::exception& error) {
        log_(fmt::format("{}: {}", services_.journal.segments.directory().stream(), error.what()));
      }
    }
  }
}

void Housekeeper::accept_client() {
  const auto accept = [&] {
    return base::Channel(
        base::Fd(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK)));
  };
  base::Channel channel = accept();
  if (!channel.fd()) {
    if (errno == EAGAIN || errno == ECONNABORTED) return;
    spare_descriptor_ = {};
    // If that is no help either, the socket stays readable, and nothing announces a free
    // descriptor.
    if (!accept().send(base::bytes_of(refusal(out_of_descriptors))))
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    spare_descriptor_ = base::Fd(fcntl(stop_.get(), F_DUPFD_CLOEXEC, 0));
    return;
  }
  try {
    base::check_descriptor_headroom(channel.fd(), base::Stay::brief);
  } catch (const Error& error) {
    channel.send(base::bytes_of(refusal(error.what())));
    return;
  }
  const base::Fd& keys = services_.journal.keys.memory();
  if (!channel.send(base::bytes_of(greeting_), {&options_.shared_state, &keys})) return;
  epoll_.add(channel.fd(), EPOLLIN, next_token_);
  clients_.try_emplace(next_token_++, std::move(channel), services_);
}

void Housekeeper::serve(std::uint64_t token) {
  using Outcome = base::Channel::Received::Outcome;
  const auto found = clients_.find(token);
  if (found == clients_.end()) return;
  Client& client = found->second;
  Request request;
  auto received = client.channel().receive(std::as_writable_bytes(std::span(&request, 1)));
  if (received.outcome == Outcome::nothing) return;

  bool keep = received.outcome == Outcome::message && received.size == sizeof(request);
  if (keep) {
    Reply reply;
    base::Fd attachment;
    try {
      if (received.descriptors_lost) {
        reply = refusal(out_of_descriptors);
      } else {
        attachment = answer(client, request, received.descriptors, reply);
      }
    } catch (const std::exception& error) {
      reply = refusal(error.what());
    }
    keep = client.channel().send(base::bytes_of(reply), {&attachment});
  }
  if (!keep) {
    epoll_.remove(client.channel().fd());
    clients_.erase(found);
  }
}

base::Fd Housekeeper::answer(Client& client, const Request& request,
                             std::span<base::Fd> descriptors, Reply& reply) {
  switch (request.kind) {
    case Request::Kind::attach_poller:
      return client.attach_poller(request, descriptors);
    case Request::Kind::subscribe:
      client.subscribe(request, descriptors);
      return {};
    case Request::Kind::unsubscribe:
      client.unsubscribe(request.id);
      return {};
    case Request::Kind::attach_publisher:
      if (!client.attach_publisher(request, descriptors)) reply.verdict = Reply::Verdict::try_again;
      return {};
    case Request::Kind::watch_segments:
      client.watches_segments = true;
      return {};
    case Request::Kind::stat:
      return stat();
  }
  base::fail("unknown request {}", static_cast<std::uint32_t>(request.kind));
}

void Housekeeper::announce_segment() {
  options_.on_prepared();
  for (const auto& [token, client] : clients_) {
    if (client.watches_segments) client.channel().send(base::bytes_of(Reply{}));
  }
}

base::Fd Housekeeper::stat() const {
  StreamStat stat;
  stat.durable_seq = services_.journal.progress.durable_sequence;
  stat.last_seq = std::max(services_.journal.progress.tail.load().sequence - 1, stat.durable_seq);
  if (const Status stall = services_.journal.progress.stall(); stall != Status::ok) {
    stat.stalled = describe(stall);
  }
  stat.keys = services_.journal.keys.size() - 1;
  for (const auto& [token, client] : clients_) client.describe(stat);
  services_.fanout.add_counters(stat.counters);
  stat.counters["replay_parks"] = services_.scheduler.parks();
  stat.counters["subscribers_evicted"] = services_.scheduler.evictions();
  if (services_.ingress != nullptr) {
    stat.counters["publishers_malformed"] = services_.ingress->malformed();
  }
  options_.add_counters(stat);
  return base::share_bytes("fanwire-stat", as_bytes(encode(stat)));
}

int Housekeeper::tidy() {
  // Between steps, so that the sweep takes only a small share of the sequencer's time.
  constexpr std::chrono::milliseconds between_steps{1};
  const auto now = base::SteadyClock::now();
  const bool inlets_closing = services_.ingress != nullptr && services_.ingress->reap();
  if (tidy_at_ && now >= *tidy_at_) {
    tidy_at_.reset();
    const std::uint64_t disconnects = services_.fanout.disconnects();
    if (sweeping_ || std::exchange(disconnects_swept_, disconnects) != disconnects) {
      sweeping_ = services_.fanout.sweep_some();
    }
  }
  if (!tidy_at_) {
    if (!sweeping_ && !inlets_closing && disconnects_swept_ == services_.fanout.disconnects()) {
      return -1;
    }
    tidy_at_ = now + (sweeping_ ? between_steps : fanout::SweepPolicy::period);
  }
  return static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(*tidy_at_ - now).count());
}

}  // namespace fanwire::stream
