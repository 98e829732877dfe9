#include "cascade/demo.hpp"

#include "cascade/topology_text.hpp"
#include "cascade/trial.hpp"
#include "demo/stop.hpp"
#include "output.hpp"
#include "scratch_dir.hpp"

namespace fanwire::cli {

Exit run_cascade_demo() {
  constexpr std::size_t relays = 16;
  print(fmt::format(
      "Starting etcd, an origin and a pool of {} relays on loopback, each with a fan-out of {},\n"
      "and {} subscribers to 1,000 synthetic messages a second.\n\n",
      relays, Trial::fanout, Trial::subscribers));
  const ScratchDir scratch;
  Trial trial({std::filesystem::read_symlink("/proc/self/exe"), scratch.path(), relays,
               demo::throw_if_stopped});
  const cascade::Topology before = trial.wait_until_whole();
  const cascade::Address victim = before.tiers[1][0].address;
  print(fmt::format("{}\nKilling {}, which feeds {} relays.\n\n", to_text(Trial::stream, before),
                    to_string(victim), before.tiers[1][0].relays));

  const Trial::Repair repair = trial.strike(victim, SIGKILL);
  print(to_text(Trial::stream, trial.wait_until_whole()));
  print(
      fmt::format("\nresumed  no subscriber waited more than {} ms for a message\n"
                  "repaired the tree was whole again after {:.1f} s\n",
                  std::chrono::ceil<std::chrono::milliseconds>(repair.pause).count(),
                  std::chrono::duration<double>(repair.replaced).count()));
  print(fmt::format("check    ok: every subscriber got all {} messages, once and in order\n",
                    trial.finish()));
  return Exit::done;
}

}  // namespace fanwire::cli
