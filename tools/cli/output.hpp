// Data goes to standard output, and all else to standard error.
#pragma once

#include <cstdint>
#include <exception>
#include <string_view>

namespace fanwire::cli {

/// Nobody reads standard output any more. It ends a command quietly.
class OutputClosed : public std::exception {};

/// Writes to standard output, unbuffered. Throws OutputClosed, or an error that names the cause.
void print(std::string_view data);

[[nodiscard]] bool output_is_pipe();

/// How many bytes `print` has written, even in calls that then threw.
[[nodiscard]] std::uint64_t bytes_printed();
/// The same, less those that still wait in a pipe.
[[nodiscard]] std::uint64_t bytes_taken();
/// For the end: waits a second at most for a pipe to empty. What a reader that is still there has
/// not taken by then counts too, since it may read only once this process has ended.
[[nodiscard]] std::uint64_t bytes_delivered();

/// Throws OutputClosed if the reader has gone, which a command with nothing to write cannot see.
void check_output_is_read();

/// Writes "fanwire: " and one line to standard error, with its control characters escaped.
/// Safe from any thread, and fit to be a fanwire::Log.
void report(std::string_view line);

}  // namespace fanwire::cli
