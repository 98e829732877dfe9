#pragma once

#include "stream/client.hpp"

namespace fanwire::stream {

/// The thread that serves a stream's control socket, and runs the periodic sweep.
class Housekeeper {
 public:
  struct Options {
    const base::Fd& shared_state;
    bool sequencer_sleeps;
    std::uint32_t publisher_payload_max;
    /// Signalled for each new segment and each stall, whereupon the thread calls `on_prepared`.
    const base::Fd& prepared;
    std::function<void()> on_prepared;
    std::function<void(StreamStat&)> add_counters;
  };

  Housekeeper(Services services, Options options, const base::Placement& placement, Log log);
  /// Closes every connection, which is how clients learn that the engine has gone.
  ~Housekeeper();

 private:
  enum Token : std::uint64_t { stop_token, listener_token, prepared_token, first_client_token };

  void run();
  void accept_client();
  void serve(std::uint64_t token);
  [[nodiscard]] base::Fd answer(Client& client, const Request& request,
                                std::span<base::Fd> descriptors, Reply& reply);
  void announce_segment();
  [[nodiscard]] base::Fd stat() const;
  /// Returns how long the thread may sleep, in milliseconds, or -1 for ever.
  [[nodiscard]] int tidy();

  Services services_;
  Options options_;
  Log log_;
  Reply greeting_;
  base::Epoll epoll_;
  base::Fd stop_ = base::make_eventfd();
  base::Fd listener_;
  base::Fd spare_descriptor_ = base::make_eventfd();  // Given up to tell a client of the limit.
  std::map<std::uint64_t, Client> clients_;
  std::uint64_t next_token_ = first_client_token;

  std::uint64_t disconnects_swept_ = 0;
  bool sweeping_ = false;
  base::Deadline tidy_at_;
  std::thread thread_;
};

}  // namespace fanwire::stream
