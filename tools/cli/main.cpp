#include "command_line.hpp"
#include "commands.hpp"
#include "fanwire/position.hpp"
#include "output.hpp"
#include "process.hpp"

namespace fanwire::cli {
namespace {

Exit run(std::span<char* const> arguments) {
  try {
    prepare_process();
    const std::vector<CommandEntry> commands = make_commands();
    const std::optional<Invocation> invocation = parse_command_line(arguments, commands);
    return invocation ? invocation->command->run(invocation->dir) : Exit::done;
  } catch (const OutputClosed&) {
    return Exit::done;
  } catch (const UsageError& error) {
    report(error.what());
    return Exit::usage;
  } catch (const BackwardsRange& error) {
    report(error.what());
    return Exit::usage;
  } catch (const std::exception& error) {
    report(error.what());
    return Exit::failed;
  }
}

}  // namespace
}  // namespace fanwire::cli

int main(int argc, char** argv) {
  return static_cast<int>(fanwire::cli::run({argv, static_cast<std::size_t>(argc)}));
}
