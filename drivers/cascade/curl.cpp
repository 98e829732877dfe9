#include "cascade/curl.hpp"

#include <dlfcn.h>

#include "fanwire/types.hpp"

namespace fanwire::cascade {
namespace {

void* loaded(void* found) {
  if (found == nullptr) throw Error(std::string("reaching etcd needs libcurl: ") + dlerror());
  return found;
}

}  // namespace

Curl::Symbol Curl::find(const char* name) {
  static void* const library = loaded(dlopen("libcurl.so.4", RTLD_LAZY));
  return {loaded(dlsym(library, name))};
}

const Curl& curl() {
  static const Curl functions;
  [[maybe_unused]] static const CURLcode once = functions.global_init(CURL_GLOBAL_DEFAULT);
  return functions;
}

}  // namespace fanwire::cascade
