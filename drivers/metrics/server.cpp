#include "metrics/server.hpp"

#include <CivetServer.h>
#include <fmt/core.h>
#include <netinet/in.h>
#include <prometheus/exposer.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <future>

#include "base/fd.hpp"
#include "base/threads.hpp"
#include "metrics/accept_pause.hpp"
#include "metrics/exposition.hpp"
#include "metrics/watcher.hpp"
#include "port/socket_address.hpp"

namespace fanwire::metrics {
namespace {

/// From the folder's listing: read_range would read the journal's tail and all its keys.
DiskUse disk_use(const std::filesystem::path& folder) {
  const std::filesystem::space_info space = std::filesystem::space(folder);
  DiskUse disk{.free_bytes = space.available, .size_bytes = space.capacity};
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    struct stat status {};
    if (lstat(entry.path().c_str(), &status) != 0) continue;  // Retention has just removed it.
    disk.journal_bytes += static_cast<std::uint64_t>(status.st_blocks) * S_BLKSIZE;
  }
  return disk;
}

class Collector final : public prometheus::Collectable {
 public:
  explicit Collector(ServerOptions options) : options_(std::move(options)) {}

  // An exception would unwind through the web server's C.
  [[nodiscard]] std::vector<prometheus::MetricFamily> Collect() const override try {
    Exposition exposition;
    exposition.add_start(started_);
    if (options_.streams) {
      // Well within the ten seconds that Prometheus allows a scrape.
      for (const auto& [stream, answer] :
           watcher_.look(options_.streams(), std::chrono::seconds(3))) {
        add(exposition, stream, answer);
      }
    }
    if (options_.node_counters) exposition.add_node(options_.node_counters());
    return std::move(exposition).take();
  } catch (const std::exception& error) {
    log_to_standard_error(fmt::format("cannot collect metrics: {}", error.what()));
    return {};
  }

 private:
  void add(Exposition& exposition, const std::string& stream, const Watcher::Answer& answer) const {
    if (!answer.reading) return exposition.add_silent_stream(stream);
    try {
      exposition.add_disk(stream, disk_use(options_.dir / stream));
    } catch (const std::filesystem::filesystem_error&) {
      return exposition.add_silent_stream(stream);  // It has just been deleted.
    }
    exposition.add_stream(stream, answer.reading->stat);
  }

  ServerOptions options_;
  std::time_t started_ = std::time(nullptr);
  mutable Watcher watcher_{options_.dir};  // The exposer runs one scrape at a time.
};

/// The web server's exception does not name the cause, which it logs on the same thread.
thread_local std::string first_complaint;

std::unique_ptr<prometheus::Exposer> listen_on(port::Endpoint address) {
  CivetCallbacks callbacks;
  callbacks.log_message = [](const mg_connection*, const char* message) {
    const int error = errno;
    if (!first_complaint.empty()) return 1;
    first_complaint = message;
    if (error == EMFILE) first_complaint += ": the descriptor limit is reached (ulimit -n)";
    if (first_complaint.find("thread") != std::string::npos)
      first_complaint += ": a limit is reached (ulimit -u, pids.max or ulimit -v)";
    return 1;
  };
  callbacks.init_thread = [](const mg_context*, int) -> void* {
    pause_after_failed_accepts();
    return nullptr;
  };
  try {
    // A connection holds a thread, so one that says nothing is soon dropped.
    return std::make_unique<prometheus::Exposer>(
        std::vector<std::string>{"listening_ports", port::to_string(address), "num_threads", "4",
                                 "connection_queue", "4", "request_timeout_ms", "3000"},
        &callbacks);
  } catch (const std::exception& error) {
    throw Error(fmt::format("cannot serve metrics on {}: {}", port::to_string(address),
                            first_complaint.empty() ? error.what() : first_complaint));
  }
}

void knock(port::Endpoint address) noexcept {
  const base::Fd client(socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!client) return;
  const sockaddr_in to = port::address_of(address);
  // NOLINTNEXTLINE(bugprone-unused-return-value): without it, stopping only takes longer.
  connect(client.get(), reinterpret_cast<const sockaddr*>(&to), sizeof to);
}

}  // namespace

struct Server::Impl {
  std::shared_ptr<Collector> collector;
  std::unique_ptr<prometheus::Exposer> exposer;
  port::Endpoint address;
};

Server::Server(ServerOptions options) : impl_(std::make_unique<Impl>()) {
  std::async(std::launch::async, [&] {
    const base::BlockedSignals blocked;
    if (options.place_threads) options.place_threads();
    impl_->exposer = listen_on(options.listen);
  }).get();
  impl_->address = {options.listen.address,
                    static_cast<std::uint16_t>(impl_->exposer->GetListeningPorts().at(0))};
  impl_->collector = std::make_shared<Collector>(std::move(options));
  impl_->exposer->RegisterCollectable(impl_->collector);
}

// The web server looks at its stop flag only when a connection comes, or every two seconds.
Server::~Server() {
  const auto stopped =
      std::async(std::launch::async | std::launch::deferred, [this] { impl_->exposer.reset(); });
  while (stopped.wait_for(std::chrono::milliseconds(5)) == std::future_status::timeout) {
    knock(impl_->address);
  }
}

port::Endpoint Server::address() const noexcept { return impl_->address; }

}  // namespace fanwire::metrics
