#include "capi/route.hpp"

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
  return remote_of(stream, &Found::to_subscribe,
                   [](const cascade::Finder& finder) { return finder.addresses(); });
}

std::shared_ptr<Remote> Route::to_ask(std::string_view stream) const {
  return remote_of(stream, &Found::to_ask,
                   [](const cascade::Finder& finder) { return std::vector{finder.origin()}; });
}

std::shared_ptr<Remote> Route::remote_of(std::string_view stream,
                                         std::shared_ptr<Remote> Found::*kept, Nodes nodes) const {
  if (by_addresses_) return by_addresses_;
  const std::scoped_lock lock(mutex_);
  auto entry = by_stream_.find(stream);
  if (entry == by_stream_.end()) entry = by_stream_.emplace(stream, Found{{etcd_, stream}}).first;
  Found& found = entry->second;
  if (!(found.*kept)) {
    found.*kept = connect_through(
        [finder = found.finder, nodes](std::string_view) { return nodes(finder); }, options_);
  }
  return found.*kept;
}

}  // namespace fanwire::capi
