#pragma once

#include <thread>

#include "client/attention.hpp"
#include "client/view.hpp"

namespace fanwire::client {

/// A process's one thread for a stream, which makes the system calls that its subscribers must not:
/// it sees an engine go and come, and maps each new segment before they reach it.
class Monitor {
 public:
  /// The process's monitor for that stream. Throws Error if there is no such stream.
  static std::shared_ptr<Monitor> of(const std::filesystem::path& root, std::string_view stream);

  explicit Monitor(journal::Directory directory);
  Monitor(const Monitor&) = delete;
  Monitor& operator=(const Monitor&) = delete;
  ~Monitor();

  [[nodiscard]] const journal::Directory& directory() const noexcept { return directory_; }
  /// The view of the connection's engine, shared with the process's other connections to it.
  [[nodiscard]] std::shared_ptr<View> view_through(Connection& connection);
  /// The view of the files, up to date.
  [[nodiscard]] std::shared_ptr<View> view_of_files();

  /// Has it map ahead now, as a subscription is at the journal's end.
  void prepare_for_live() noexcept;

  /// Sets `engine_lost` when the socket closes, and `look_again` when the journal stalls or
  /// resumes.
  void watch_connection(News& news, const Connection& connection);
  /// Sets `look_again` whenever an engine may have come.
  void await_engine(News& news);
  /// Ends either.
  void forget(News& news);

 private:
  enum Token : std::uint64_t { wake_token, notice_token, engine_token, first_session_token };

  struct Watched {
    News* news;
    const base::Fd* socket;  // Null for one that awaits an engine.
    bool prompted = false;
  };

  void watch(Watched watched);
  void run();
  /// Returns how long the thread may sleep, in milliseconds, or -1 for ever.
  int prompt_waiting(bool all);
  void follow_engine();
  void pass_on_stall();
  void map_ahead();

  journal::Directory directory_;
  base::Epoll epoll_;
  base::Fd wake_ = base::make_eventfd();
  std::atomic<bool> stopping_{false};
  std::atomic<bool> at_work_{false};

  std::mutex mutex_;
  std::map<std::uint64_t, Watched> watched_;
  std::map<const News*, std::uint64_t> tokens_;
  std::uint64_t next_token_ = first_session_token;
  std::weak_ptr<View> engine_view_;
  std::mutex files_mutex_;
  std::weak_ptr<View> files_view_;

  // The thread's own.
  std::optional<EngineWatch> engine_watch_;
  std::optional<Connection> notices_;
  std::shared_ptr<View> followed_;
  std::uint64_t followed_engine_ = 0;
  std::optional<Status> stall_;
  std::map<journal::SegmentNumber, std::shared_ptr<journal::Segment>> mapped_ahead_;
  std::thread thread_;
};

}  // namespace fanwire::client
