#pragma once

#include "fanwire/connect.hpp"
#include "link/mtu.hpp"
#include "link/secret.hpp"
#include "port/endpoint.hpp"

namespace fanwire::remote {

/// What all that go through one Remote share. It never changes.
struct Settings {
  ConnectOptions options;
  std::optional<link::Secret> secret;
  std::vector<port::Endpoint> addresses;  ///< Unless `find` names them.
  FindAddresses find;
};

}  // namespace fanwire::remote
