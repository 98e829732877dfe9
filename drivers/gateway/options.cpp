#include "gateway/options.hpp"

#include <fmt/core.h>
#include <netinet/in.h>

namespace fanwire::gateway {

void check(const GatewayOptions& options, port::Endpoint address) {
  const bool has_secret = !options.secret_file.empty();
  if (has_secret && options.open) {
    throw Error("--open means no secret, so it cannot go with --secret-file");
  }
  if (address.multicast()) {
    throw Error(fmt::format("cannot listen on {}: it is a group", to_string(address)));
  }
  if (!has_secret && !options.open && address.address >> IN_CLASSA_NSHIFT != IN_LOOPBACKNET) {
    throw Error(
        fmt::format("listening on {} would let other hosts read every stream: give --secret-file "
                    "(see `fanwire keygen`), or --open if the network is trusted",
                    to_string(address)));
  }
}

}  // namespace fanwire::gateway
