#include <system_error>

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
  } catch (const std::bad_alloc&) {
    report("out of memory, or of address space (ulimit -v)");
    return Exit::failed;
  } catch (const std::system_error& error) {
    // All that std::thread says is "Resource temporarily unavailable".
    report(error.code() != std::errc::resource_unavailable_try_again
               ? error.what()
               : "cannot start a thread: a limit is reached (ulimit -u, pids.max or ulimit -v)");
    return Exit::failed;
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
