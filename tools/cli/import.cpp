// `fanwire import`: appends ITCH files and captures to a stream.
#include <fmt/core.h>
#include <unistd.h>

#include "commands.hpp"
#include "feed/file_source.hpp"
#include "file_arguments.hpp"
#include "import_progress.hpp"
#include "output.hpp"
#include "port/capture_port.hpp"
#include "process.hpp"

namespace fanwire::cli {
namespace {

std::string summary(std::string_view stream, const feed::FeedTotals& totals) {
  std::string line = fmt::format("{}: added {} messages", stream, totals.messages);
  const auto mention = [&](std::uint64_t count, std::string_view what) {
    if (count != 0) line += fmt::format("; {}: {}", what, count);
  };
  mention(totals.duplicates, "duplicates dropped");
  mention(totals.gaps, "gaps");
  mention(totals.missing, "messages missing");
  mention(totals.late, "too late to place");
  mention(totals.wild, "packets with a wild number");
  mention(totals.malformed, "malformed packets");
  return line;
}

class Import final : public Command {
 public:
  void declare(Options& options) override {
    options.stream(stream_);
    options.text("FILE", files_.paths, "An ITCH 5.0 file or a capture; may be gzip or zstd")
        .required();
    options.value("--date YYYY-MM-DD", files_.date, parse_date,
                  "The date of an ITCH file whose name gives none");
    options.value("--filter BPF", files_.filter, port::parse_filter,
                  "Picks packets, as in 'udp port 26477'");
    options.value("--segment-size SIZE", stream_options_.segment_bytes, parse_segment_size,
                  "The size of each journal file (64MiB; 4MiB at least)");
  }

  Exit run(const std::filesystem::path& dir) override {
    refuse_file_as_stream(stream_, dir, files_.paths);
    refuse_unused(files_.date, files_.filter, files_.paths);
    files_.dir = dir;
    files_.stop = stop_requested;
    const feed::FileReport result = import_files();
    report(summary(stream_, result.totals));
    if (result.stopped) report("stopped early; the same command will add the rest");
    return result.complete && !result.stopped ? Exit::done : Exit::incomplete;
  }

 private:
  [[nodiscard]] feed::FileReport import_files() const {
    ImportProgress progress;
    feed::FileOptions options = files_;
    options.log = [&progress](std::string_view line) { progress.report(line); };
    if (isatty(STDERR_FILENO) != 0) {
      options.on_progress = [&progress](const feed::FileProgress& now) { progress.show(now); };
    }
    return feed::import_files(stream_, options, stream_options_);
  }

  std::string stream_;
  feed::FileOptions files_;
  StreamOptions stream_options_;
};

}  // namespace

std::unique_ptr<Command> make_import() { return std::make_unique<Import>(); }

}  // namespace fanwire::cli
