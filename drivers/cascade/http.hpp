// HTTP and TLS, through libcurl.
#pragma once

#include <atomic>
#include <functional>
#include <memory>

#include "cascade/etcd_options.hpp"
#include "fanwire/types.hpp"

namespace fanwire::cascade {

/// The server gave no answer. Another might.
class Unreachable : public Error {
 public:
  using Error::Error;
};

/// One thread's requests, on connections that it keeps. It uses no proxy and follows no redirect.
class Http {
 public:
  struct Request {
    std::string url;
    std::string body;
    std::vector<std::string> headers;
    /// Takes the reply as it comes. It may throw.
    std::function<void(std::string_view)> on_data;
    /// Asked after each piece, and now and then: how much longer to wait. 0 or less ends it.
    std::function<std::chrono::nanoseconds()> patience;
  };

  explicit Http(const EtcdOptions& options);
  Http(const Http&) = delete;
  Http& operator=(const Http&) = delete;
  ~Http();

  /// The status, or 0 if patience ran out. Throws Unreachable.
  long post(const Request& request);

  /// Makes this and every later `post` throw. Safe from any thread.
  void interrupt() noexcept;
  [[nodiscard]] bool interrupted() const noexcept { return interrupted_; }

  /// This host's end of the last connection.
  [[nodiscard]] const std::string& local_address() const noexcept { return local_address_; }

 private:
  struct Handles;
  std::unique_ptr<Handles> handles_;
  std::atomic<bool> interrupted_{false};
  std::string local_address_;
};

}  // namespace fanwire::cascade
