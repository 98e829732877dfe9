// Examines files before anything is added, so that a refusal changes nothing.
#pragma once

#include <set>
#include <variant>

#include "fanwire/subscriber.hpp"
#include "feed/calendar.hpp"
#include "feed/file_source.hpp"
#include "feed/wild_packets.hpp"
#include "port/input_file.hpp"
#include "port/port.hpp"

namespace fanwire::feed {

struct CapturePart {
  /// Where the feed's packets go. All else in the capture is other traffic.
  std::set<port::Endpoint> lines;
};

struct ItchPart {
  TradingDay day;
  std::string source;
  std::uint64_t skip = 0;   // Messages that the stream will have by then.
  bool starts_day = false;  // No other file of its date comes before it in the stream.
};

/// One file's share of an import.
struct Part {
  std::filesystem::path path;
  /// The time of the first message that it adds, if it adds any.
  std::optional<TimeNs> start;
  std::variant<CapturePart, ItchPart> content;
};

struct ImportPlan {
  std::vector<Part> parts;  // In time order.
  /// The least waits, in capture time, that put every packet in its place.
  std::chrono::nanoseconds reorder_wait = {};
  std::chrono::nanoseconds session_wait = {};
  /// Gaps that the stream already has among the files' messages, a line each.
  std::vector<std::string> old_gaps;
  /// The sessions that follow another within a capture, which should therefore hold their start.
  std::set<std::string> from_start;
  /// To be left out, as the rest of the plan has done.
  WildPackets wild;
};

/// `stream` is null if there is none yet. Throws Error if a file is refused.
[[nodiscard]] ImportPlan plan_import(const FileOptions& options, const Stream* stream);

[[nodiscard]] port::InputFile open_to_read_through(const std::filesystem::path& path,
                                                   const FileOptions& options);

/// Throws the Error for new messages that are older than the stream's end.
[[noreturn]] void refuse_older(const std::filesystem::path& path, TimeNs time, TimeNs end);

/// The event handler for reading the journal back.
void throw_unless_feed_gap(const Event& event);

/// Throws Error once FileOptions::stop says so.
void check_not_stopped(const FileOptions& options);

/// The same, and it tells FileOptions::on_progress how far examining `file` has got.
void note_checked(const port::InputFile& file, const FileOptions& options);

/// Shows `on_message` the stream's messages from `from` on, for as long as `more()`.
template <class More, class OnMessage>
void read_back(const Stream& stream, Sequence from, const FileOptions& options, const More& more,
               const OnMessage& on_message) {
  Subscriber journal(stream.name(), {.from = Position::sequence(from),
                                     .until = Position::sequence(stream.last_sequence()),
                                     .name = "import",
                                     .dir = options.dir});
  while (more() && !journal.done()) {
    check_not_stopped(options);
    if (journal.poll(on_message, throw_unless_feed_gap) == 0 && !journal.done()) journal.wait();
  }
}

}  // namespace fanwire::feed
