// The commands. Each is in the file or folder of its name.
#pragma once

#include <vector>

#include "cascade/commands.hpp"
#include "command.hpp"

namespace fanwire::cli {

std::unique_ptr<Command> make_demo();
std::unique_ptr<Command> make_serve();
std::unique_ptr<Command> make_import();
std::unique_ptr<Command> make_pub();
std::unique_ptr<Command> make_sub();
std::unique_ptr<Command> make_range();
std::unique_ptr<Command> make_stat();
std::unique_ptr<Command> make_cursors();
std::unique_ptr<Command> make_verify();
std::unique_ptr<Command> make_keygen();
std::unique_ptr<Command> make_top();
std::unique_ptr<Command> make_doctor();
std::unique_ptr<Command> make_latency();

/// In the order that --help lists them.
inline std::vector<CommandEntry> make_commands() {
  std::vector<CommandEntry> all;
  all.push_back({"demo", "Run a feed through DPDK to subscribers, and check it", make_demo()});
  all.push_back({"serve", "Host streams, with or without a feed, until stopped", make_serve()});
  all.push_back({"import", "Append ITCH files and captures to a stream", make_import()});
  all.push_back({"pub", "Publish lines of KEY<TAB>PAYLOAD from standard input", make_pub()});
  all.push_back({"sub", "Print a stream's messages, stored and live", make_sub()});
  all.push_back({"range", "Show which messages a stream's journal holds", make_range()});
  all.push_back({"stat", "Show a hosted stream's subscribers and counters", make_stat()});
  all.push_back({"cursors", "List or delete a stream's named cursors", make_cursors()});
  all.push_back({"verify", "Check and digest a journal, or compare two copies", make_verify()});
  all.push_back({"keygen", "Print a new secret, for --secret-file", make_keygen()});
  add_cascade_commands(all);
  all.push_back({"top", "Watch streams, lines and subscribers, with laggards first", make_top()});
  all.push_back({"doctor", "Check this host's tuning, and say how to fix it", make_doctor()});
  all.push_back({"latency", "Measure latency on this host, or between two", make_latency()});
  return all;
}

}  // namespace fanwire::cli
