#include "cascade/http.hpp"

#include <absl/cleanup/cleanup.h>

#include <algorithm>
#include <array>
#include <exception>

#include "cascade/curl.hpp"

namespace fanwire::cascade {
namespace {

struct Transfer {
  const Http::Request& request;
  std::exception_ptr failure = {};
};

std::size_t take_data(char* data, std::size_t /*one*/, std::size_t size, void* context) {
  auto& transfer = *static_cast<Transfer*>(context);
  try {
    transfer.request.on_data({data, size});
    return size;
  } catch (...) {  // It must not pass through C.
    transfer.failure = std::current_exception();
    return 0;
  }
}

}  // namespace

struct Http::Handles {
  // The multi interface, since only it can be woken from another thread.
  std::unique_ptr<CURLM, decltype(&curl_multi_cleanup)> multi{nullptr, curl().multi_cleanup};
  std::array<char, CURL_ERROR_SIZE> error{};
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> easy{nullptr, curl().easy_cleanup};
};

Http::Http(const EtcdOptions& options) : handles_(std::make_unique<Handles>()) {
  handles_->multi.reset(curl().multi_init());
  handles_->easy.reset(curl().easy_init());
  if (!handles_->multi || !handles_->easy) throw Error("cannot start libcurl");
  CURL* easy = handles_->easy.get();
  curl().easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
  curl().easy_setopt(easy, CURLOPT_PROXY, "");
  curl().easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "http,https");
  // Over HTTP/2, a request that is given up would leave its dead connection to the next.
  curl().easy_setopt(easy, CURLOPT_HTTP_VERSION, CURL_HTTP_VERSION_1_1);
  curl().easy_setopt(easy, CURLOPT_ERRORBUFFER, handles_->error.data());
  curl().easy_setopt(easy, CURLOPT_WRITEFUNCTION, take_data);
  if (!options.ca_file.empty()) {
    curl().easy_setopt(easy, CURLOPT_CAINFO, options.ca_file.c_str());
    curl().easy_setopt(easy, CURLOPT_CAPATH, nullptr);
  }
  if (!options.cert_file.empty())
    curl().easy_setopt(easy, CURLOPT_SSLCERT, options.cert_file.c_str());
  if (!options.key_file.empty()) curl().easy_setopt(easy, CURLOPT_SSLKEY, options.key_file.c_str());
}

Http::~Http() = default;

long Http::post(const Request& request) {
  CURL* easy = handles_->easy.get();
  CURLM* multi = handles_->multi.get();
  curl_slist* headers = curl().slist_append(nullptr, "Expect:");
  for (const std::string& header : request.headers)
    headers = curl().slist_append(headers, header.c_str());
  Transfer transfer{request};
  handles_->error[0] = '\0';
  curl().easy_setopt(easy, CURLOPT_URL, request.url.c_str());
  curl().easy_setopt(easy, CURLOPT_HTTPHEADER, headers);
  curl().easy_setopt(easy, CURLOPT_POSTFIELDS, request.body.c_str());
  curl().easy_setopt(easy, CURLOPT_WRITEDATA, &transfer);
  curl().multi_add_handle(multi, easy);
  const absl::Cleanup finish = [&] {
    curl().multi_remove_handle(multi, easy);
    curl().slist_free_all(headers);
  };

  for (int running = 1;;) {
    if (interrupted_) throw Unreachable("stopped");
    if (const CURLMcode code = curl().multi_perform(multi, &running); code != CURLM_OK) {
      throw Unreachable(curl().multi_strerror(code));
    }
    if (running == 0) break;
    const auto wait = std::chrono::ceil<std::chrono::milliseconds>(request.patience());
    if (wait.count() <= 0) return 0;
    curl().multi_poll(multi, nullptr, 0,
                      static_cast<int>(std::min<std::int64_t>(wait.count(), 1000)), nullptr);
  }

  if (transfer.failure) std::rethrow_exception(transfer.failure);
  int queued = 0;
  const CURLMsg* message = curl().multi_info_read(multi, &queued);
  if (const CURLcode code = message != nullptr ? message->data.result : CURLE_RECV_ERROR;
      code != CURLE_OK) {
    const bool plain = code == CURLE_COULDNT_CONNECT || handles_->error[0] == '\0';
    long cause = 0;
    curl().easy_getinfo(easy, CURLINFO_OS_ERRNO, &cause);
    if (plain && cause != 0)
      throw Unreachable(std::generic_category().message(static_cast<int>(cause)));
    throw Unreachable(plain ? curl().easy_strerror(code) : handles_->error.data());
  }
  const char* local = nullptr;
  curl().easy_getinfo(easy, CURLINFO_LOCAL_IP, &local);
  if (local != nullptr) local_address_ = local;
  long status = 0;
  curl().easy_getinfo(easy, CURLINFO_RESPONSE_CODE, &status);
  return status;
}

void Http::interrupt() noexcept {
  interrupted_ = true;
  curl().multi_wakeup(handles_->multi.get());
}

}  // namespace fanwire::cascade
