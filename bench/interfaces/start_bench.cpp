// How long each command takes when it has next to nothing to do.
#include "harness/samples.hpp"
#include "harness/settings.hpp"
#include "interfaces/content.hpp"
#include "interfaces/parts.hpp"
#include "interfaces/program.hpp"

namespace fanwire::bench {
namespace {

Figures time_starts(const Words& words, std::string_view printed,
                    const std::filesystem::path& input = "/dev/null") {
  const std::uint32_t runs = scaled(15);
  Samples samples(runs);
  for (std::uint32_t run = 0; run < runs; ++run) {
    samples.add(to_ticks(time_program(words, {.output = printed, .within = true}, input)));
  }
  return samples.percentiles();
}

/// On a served stream of one message.
Figures start(const std::string& name, const std::filesystem::path& dir) {
  const Messages messages({.name = {}, .payload_bytes = 8, .messages = 1});
  messages.store(dir);
  const Server server(dir);
  const std::string_view payload = messages.items().front().payload;
  if (name == "sub") return time_starts(command_on(dir, name, {"--until", "1"}), payload);
  if (name == "remote") {
    return time_starts(command_on(dir, "sub", {"--until", "1", "--connect", server.address()}),
                       payload);
  }
  if (name == "stat") return time_starts(command_on(dir, name, {"--json"}), R"("last_seq":1,)");
  if (name != "pub") return time_starts(command_on(dir, name), "messages  1\n");
  const Figures figures =
      time_starts(command_on(dir, name), "", write_file(dir / "line", "K\tv\n"));
  const std::string count = "messages  " + std::to_string(1 + scaled(15)) + '\n';
  time_program(command_on(dir, "range"), {.output = count, .within = true});
  return figures;
}

}  // namespace

void add_start_cases(Catalog& catalog) {
  for (const std::string name : {"pub", "sub", "remote", "range", "stat", "verify"}) {
    catalog.add("latency/start/fanwire-" + name,
                [=] { return run_unpinned(std::bind_front(start, name)); });
  }
  catalog.add("latency/start/echo", [] {
    return run_unpinned([](const std::filesystem::path&) {
      return time_starts({"echo", "word"}, "word");
    });
  });
}

}  // namespace fanwire::bench
