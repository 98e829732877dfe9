#include "cascade/etcd_options.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>
#include <unistd.h>

#include <memory>

#include "base/error.hpp"
#include "cascade/curl.hpp"

namespace fanwire::cascade {
namespace {

std::string normal_url(std::string text, bool tls) {
  // Checked first, so that no message repeats a password.
  if (text.find('@') != std::string::npos) {
    throw Error("an etcd URL takes no login; give it in a file, with --etcd-credentials");
  }
  const std::string given = text;
  if (text.find("://") == std::string::npos) text.insert(0, tls ? "https://" : "http://");
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> url(curl().url(), curl().url_cleanup);
  const auto part = [&](CURLUPart which) {
    char* found = nullptr;
    curl().url_get(url.get(), which, &found, 0);
    const std::unique_ptr<char, decltype(&curl_free)> owner(found, curl().free);
    return std::string(found != nullptr ? found : "");
  };
  if (curl().url_set(url.get(), CURLUPART_URL, text.c_str(), 0) != CURLUE_OK ||
      !part(CURLUPART_SCHEME).starts_with("http") || part(CURLUPART_PATH) != "/" ||
      !part(CURLUPART_QUERY).empty()) {
    throw Error(fmt::format("'{}' is not an etcd URL, such as http://127.0.0.1:2379", given));
  }
  if (tls && part(CURLUPART_SCHEME) != "https") {
    throw Error(fmt::format("{} is not https, so the certificates would have no effect", given));
  }
  const std::string port = part(CURLUPART_PORT);
  return fmt::format("{}://{}:{}", part(CURLUPART_SCHEME), part(CURLUPART_HOST),
                     port.empty() ? "2379" : port);
}

}  // namespace

EtcdOptions checked(EtcdOptions options) {
  const bool tls = !options.ca_file.empty() || !options.cert_file.empty();
  std::vector<std::string> endpoints;
  for (const std::string& list : options.endpoints) {
    for (const absl::string_view item : absl::StrSplit(list, ',', absl::SkipWhitespace())) {
      endpoints.push_back(normal_url(std::string(absl::StripAsciiWhitespace(item)), tls));
    }
  }
  if (endpoints.empty()) throw Error("no etcd URL is given, such as http://127.0.0.1:2379");
  options.endpoints = std::move(endpoints);

  if (options.prefix.empty()) throw Error("the etcd prefix is empty");
  if (!options.prefix.ends_with('/')) options.prefix += '/';
  if (!options.key_file.empty() && options.cert_file.empty()) {
    throw Error("a key for etcd needs its certificate");
  }
  for (const auto* file : {&options.ca_file, &options.cert_file, &options.key_file}) {
    if (!file->empty() && access(file->c_str(), R_OK) != 0) {
      base::fail_errno("cannot read {}", file->string());
    }
  }
  if (options.user.empty() && !options.password.empty())
    throw Error("an etcd password needs a user");
  if (options.timeout.count() <= 0) throw Error("the etcd time-out must be above 0");
  return options;
}

}  // namespace fanwire::cascade
