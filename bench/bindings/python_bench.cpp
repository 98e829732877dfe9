// Python's rates. rounds.py takes the time, so that the interpreter's start does not count.
#include <fmt/core.h>

#include <sstream>

#include "cases.hpp"
#include "systems/fanwire_history.hpp"

namespace fanwire::bench {
namespace {

/// Runs one of its modes, which must come to `expected`.
Figures run_python(std::string_view mode, const std::filesystem::path& dir, const Query& expected) {
  if (!mode.starts_with("publish/")) pin_thread(cpus().subscriber);
  setenv("PYTHONPATH", FANWIRE_PYTHON_PATH, 1);
  setenv("FANWIRE_DIR", dir.c_str(), 1);
  setenv("ROUNDS_PY", FANWIRE_ROUNDS_PY, 1);
  setenv("PYTHON", FANWIRE_PYTHON, 1);
  const std::string command =
      fmt::format(R"("$PYTHON" -B "$ROUNDS_PY" {} {})", mode, expected.count);
  // NOLINTNEXTLINE(bugprone-command-processor): paths reach the shell only as variables.
  std::FILE* const output = popen(command.c_str(), "r");
  if (output == nullptr) throw_errno("start Python");
  std::array<char, 128> line = {};
  const bool printed = std::fgets(line.data(), line.size(), output) != nullptr;
  std::uint64_t count = 0;
  Digests digests(1);
  double seconds = 0;
  std::istringstream fields(line.data());
  fields >> count >> *digests.handler().digests >> seconds;
  if (pclose(output) != 0 || !printed || !fields) throw Error("rounds.py failed");
  require_count(count, expected.count);
  digests.require_equal(expected.expected);
  return {{"per_second", static_cast<double>(count) / seconds}, {"floor_ns", 0}};
}

Figures replay(Store& store) {
  const std::filesystem::path& dir = store.filled();
  Round round;
  round.start("python", [&] {
    return run_python("batches", dir, queries_of(store.history(), Query::Kind::everything).front());
  });
  return round.finish();
}

Figures pass_messages(std::string_view mode) {
  Round round;
  round.start("python", [&] {
    // pyzmq would take seconds to await more.
    Query expected{.count = scaled(mode.starts_with("await/") ? 50'000 : 300'000)};
    for (std::uint64_t index = 0; index < expected.count; ++index)
      expected.expected.add(0, {index});
    return run_python(mode, round.dir(), expected);
  });
  return round.finish();
}

}  // namespace

void add_python_cases(Catalog& catalog) {
  const auto store = std::make_shared<Store>(standard_history(), fill_journal);
  catalog.add("rate/replay/python", [store] { return replay(*store); });
  for (const std::string mode :
       {"iterate/python", "iterate/pyzmq", "await/python", "await/pyzmq", "publish/python",
        "publish/python-many", "publish/python-array", "publish/python-publisher", "publish/pyzmq",
        "records/python", "records/numpy"}) {
    catalog.add("rate/" + mode, [mode] { return pass_messages(mode); });
  }
}

}  // namespace fanwire::bench
