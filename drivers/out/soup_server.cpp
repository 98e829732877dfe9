#include "out/soup_server.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "base/error.hpp"
#include "port/socket_address.hpp"

namespace fanwire::out {
namespace {

using namespace std::chrono_literals;

/// A client that reconnects at once may be ahead of the end of its own last connection.
constexpr Duration vacancy_wait = 250ms;

/// It compares with every login, so that its time does not tell which one matched.
bool admits(const SoupOptions& options, const feed::soup::Credentials& given) {
  const auto matches = [&](const auto& login) { return feed::soup::matches(login, given); };
  return options.credentials.empty() || std::ranges::count_if(options.credentials, matches) != 0;
}

port::Endpoint listen_on(const base::Fd& socket, port::Endpoint endpoint) {
  sockaddr_in address = port::address_of(endpoint);
  auto* const generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  const int on = 1;
  if (setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
      bind(socket.get(), generic, size) != 0 || listen(socket.get(), SOMAXCONN) != 0 ||
      getsockname(socket.get(), generic, &size) != 0) {
    const int error = errno;
    throw base::SystemError("cannot listen for SoupBinTCP on " + to_string(endpoint), error);
  }
  return port::endpoint_of(address);
}

base::Fd make_listener() {
  return base::Fd::or_throw(socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0),
                            "a TCP socket");
}

rlim_t descriptor_limit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return limit.rlim_cur;
}

/// Clients must leave descriptors for the journal, and for local subscribers and publishers.
std::size_t affordable_clients(Context& context) {
  constexpr rlim_t each = 10;
  const std::size_t wanted = context.options.soup->clients_max;
  const std::size_t affordable = std::max<rlim_t>(descriptor_limit() / 2 / each, 1);
  if (affordable >= wanted) return wanted;
  context.log(fmt::format("SoupBinTCP admits only {} clients; for {}, raise `ulimit -n` to {}",
                          affordable, wanted, 2 * each * wanted));
  return affordable;
}

}  // namespace

void check_can_listen(port::Endpoint endpoint) { listen_on(make_listener(), endpoint); }

SoupServer::SoupServer(Context& context, Catalog& catalog)
    : context_(context),
      catalog_(catalog),
      tally_(context.stream),
      listener_(make_listener()),
      endpoint_(listen_on(listener_, context.options.soup->listen)),
      clients_max_(affordable_clients(context)),
      newcomers_max_(std::clamp<rlim_t>(descriptor_limit() / 16, 1, newcomers_max)) {
  context.keep_running(worker_, "fanwire-soup", [this] { return turn(); });
}

void SoupServer::accept(Instant now) {
  sockaddr_in address{};
  socklen_t size = sizeof address;
  const int socket = accept4(listener_.get(), reinterpret_cast<sockaddr*>(&address), &size,
                             SOCK_NONBLOCK | SOCK_CLOEXEC);
  if (socket < 0) {
    const int error = errno;
    if (error == EAGAIN || error == ECONNABORTED) return;
    accept_at_ = now + 100ms;  // It stays readable, as when descriptors have run out.
    context_.log("cannot accept a SoupBinTCP client: " + std::generic_category().message(error));
    return;
  }
  newcomers_.push_back({std::make_unique<SoupConnection>(context_, tally_, socket,
                                                         port::endpoint_of(address), now)});
  if (newcomers_.size() <= newcomers_max_) return;
  newcomers_.front().connection->report(tally_.turned_away, "is dropped: too many wait to log in");
  newcomers_.pop_front();
}

bool SoupServer::attend(Newcomer& newcomer, bool readable, Instant now) {
  const SoupOptions& options = *context_.options.soup;
  SoupConnection& connection = *newcomer.connection;
  const SoupDialogue& dialogue = connection.dialogue();
  if ((readable || now >= dialogue.next_deadline()) && !connection.listen(now)) return false;
  if (dialogue.state() != SoupDialogue::State::has_login) return true;

  if (newcomer.turn_away_at == never) {
    if (!admits(options, dialogue.login().credentials)) {
      connection.report(tally_.rejected, "is rejected: wrong username or password");
      connection.send(as_bytes(feed::soup::login_rejected(feed::soup::Rejection::not_authorized)));
      return false;
    }
    newcomer.turn_away_at = now + vacancy_wait;
  }
  if (clients_.size() == clients_max_) {
    if (now < newcomer.turn_away_at) return true;
    connection.report(tally_.turned_away,
                      fmt::format("is turned away: the limit is {} clients", clients_max_));
    return false;
  }
  try {
    clients_.emplace_back(context_, catalog_, tally_, std::move(newcomer.connection), departures_);
  } catch (const std::exception& error) {
    context_.add(tally_.turned_away);
    context_.log(fmt::format("cannot serve another SoupBinTCP client: {}", error.what()));
  }
  return false;
}

void SoupServer::pass_news_on() {
  const std::pair<std::uint64_t, Sequence> news(context_.notices(), context_.closing_at);
  if (std::exchange(passed_on_, news) == news) return;
  for (const SoupClient& client : clients_) client.worker().bell().ring();
}

bool SoupServer::turn() {
  pass_news_on();
  const bool closing = passed_on_.second != 0;
  if (closing) newcomers_.clear();
  if (closing && clients_.empty()) return false;

  Instant now = Clock::now();
  const bool accepting = !closing && now >= accept_at_;
  Instant deadline = std::min(catalog_.tend(now), now < accept_at_ ? accept_at_ : never);
  watched_ = {{departures_.descriptor(), POLLIN, 0}, {accepting ? listener_.get() : -1, POLLIN, 0}};
  for (const auto& [connection, turn_away_at] : newcomers_) {
    watched_.push_back({connection->socket(), POLLIN, 0});
    deadline = std::min({deadline, turn_away_at, connection->dialogue().next_deadline()});
  }
  worker_.sleep(watched_, deadline);

  now = Clock::now();
  if (watched_[0].revents != 0) departures_.silence();
  clients_.remove_if([](const SoupClient& client) { return client.worker().done(); });
  auto watch = watched_.begin() + 2;
  for (auto each = newcomers_.begin(); each != newcomers_.end(); ++watch) {
    each = attend(*each, watch->revents != 0, now) ? std::next(each) : newcomers_.erase(each);
  }
  tally_.clients.set(clients_.size());
  if (watched_[1].revents != 0) accept(now);
  return true;
}

}  // namespace fanwire::out
