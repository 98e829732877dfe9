#include "harness/veth.hpp"

#include <fmt/core.h>
#include <sched.h>

namespace fanwire::bench {
namespace {

File current_namespace() { return {"/proc/thread-self/ns/net", O_RDONLY}; }

void move_to(const File& place) {
  checked(setns(place.descriptor(), CLONE_NEWNET), "enter a network namespace");
}

File new_namespace() {
  const File home = current_namespace();
  checked(unshare(CLONE_NEWNET), "make a network namespace, which needs root");
  File made = current_namespace();
  move_to(home);
  return made;
}

void run_in(const File& place, const std::string& script) {
  const File home = current_namespace();
  move_to(place);
  // NOLINTNEXTLINE(bugprone-command-processor): the script is our own.
  const int status = std::system(("set -e; exec >&2; " + script).c_str());
  move_to(home);
  if (status != 0) throw Error("cannot set the network up with: " + script);
}

std::string set_up(const VethEnd& end, const Path& path) {
  // With IPv6 the kernel would chatter on the link during the round.
  std::string script = fmt::format("ip link set {} addrgenmode none up\n", end.interface);
  if (!path.xdp) script += fmt::format("ip address add {}/24 dev {}\n", end.address, end.interface);
  if (path.split) script += fmt::format("ethtool -K {} tx-udp-segmentation off\n", end.interface);
  if (path.lossy) {
    script +=
        "nft 'table ip loss { chain in { type filter hook prerouting priority 0; "
        "meta l4proto udp numgen random mod 100 0 drop; }; }'\n";
  }
  return script;
}

}  // namespace

Veth::Veth(const Path& path) : near_(new_namespace()), far_(new_namespace()) {
  run_in(near_, fmt::format("ip link add {} type veth peer name {} netns /proc/{}/fd/{}\n{}",
                            near_end.interface, far_end.interface, getpid(), far_.descriptor(),
                            set_up(near_end, path)));
  run_in(far_, set_up(far_end, path));
}

void Veth::enter(const VethEnd& end) const { move_to(&end == &near_end ? near_ : far_); }

Plan link_latency_plan(const Path& path) {
  return {.messages = whole_bursts(12'000), .period_ns = 50'000, .path = path};
}

Plan link_rate_plan(Audience audience, const Path& path, std::uint32_t messages) {
  return {.audience = audience, .messages = whole_bursts(messages), .path = path};
}

}  // namespace fanwire::bench
