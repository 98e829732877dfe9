#include "capi/route.hpp"

#include "cascade/finder.hpp"

namespace fanwire::capi {

Route::Route(const std::vector<std::string>& addresses, cascade::EtcdOptions etcd,
             ConnectOptions options)
    : options_(std::move(options)) {
  if (addresses.empty() == etcd.endpoints.empty()) {
    throw Error("connecting needs either addresses or etcd, and not both");
  }
  if (addresses.empty()) {
    etcd_ = cascade::checked(std::move(etcd));
  } else {
    by_addresses_ = connect(addresses, options_);
  }
}

std::shared_ptr<Remote> Route::to_subscribe(std::string_view stream) const {
  return remotes_of(stream).to_subscribe;
}

std::shared_ptr<Remote> Route::to_ask(std::string_view stream) const {
  return remotes_of(stream).to_ask;
}

Route::Remotes Route::remotes_of(std::string_view stream) const {
  if (by_addresses_) return {by_addresses_, by_addresses_};
  const std::scoped_lock lock(mutex_);
  if (const auto found = by_stream_.find(stream); found != by_stream_.end()) return found->second;
  const cascade::Finder finder(etcd_, stream);
  const auto nodes = [finder](std::string_view) { return finder.addresses(); };
  const auto origin = [finder](std::string_view) { return std::vector{finder.origin()}; };
  Remotes remotes{connect_through(nodes, options_), connect_through(origin, options_)};
  return by_stream_.emplace(stream, std::move(remotes)).first->second;
}

}  // namespace fanwire::capi
