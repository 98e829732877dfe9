#include "feed/import_plan.hpp"

#include <fmt/core.h>

#include "fanwire/subscriber.hpp"
#include "feed/binary_file.hpp"
#include "feed/capture_survey.hpp"
#include "feed/itch_survey.hpp"
#include "port/capture_port.hpp"

namespace fanwire::feed {
namespace {

namespace fs = std::filesystem;

/// A file, as far as its first bytes show it.
struct Head {
  fs::path path;
  TimeNs time = 0;
  std::uint64_t number = 0;  // Orders captures that start at the same time.
  std::optional<ItchPart> itch = {};
};

port::InputFile open_regular(const fs::path& path) {
  std::error_code unreadable;  // InputFile will name the cause.
  const fs::file_status status = fs::status(path, unreadable);
  if (fs::is_directory(status)) throw Error(fmt::format("{} is a folder", path.string()));
  if (path == "-" || (fs::exists(status) && !fs::is_regular_file(status))) {
    throw Error(fmt::format(
        "{} is a pipe or a device, and a file is read twice: once to check it and once to add it. "
        "Save it to a file first; gzip and zstd need no unpacking",
        path.string()));
  }
  return port::InputFile(path);
}

[[noreturn]] void refuse_content(port::InputFile& file) {
  const Bytes bytes = file.peek(16);
  std::string holds = "it is empty";
  if (!bytes.empty()) {
    holds = "it is neither a capture nor an ITCH 5.0 file (plain, gzip or zstd), and starts with ";
    append_printable(holds, as_text(bytes).substr(0, 16));
  }
  if (file.cut()) holds += " (" + describe(*file.cut()) + ")";
  throw Error(fmt::format("{} holds no feed: {}", file.path().string(), holds));
}

/// For as long as `visit(packet, datagram)` returns true.
template <class Visit>
void for_each_packet(port::InputFile file, const FileOptions& options, const Visit& visit) {
  port::CapturePort capture(std::move(file), options.filter);
  for (auto burst = capture.receive(); !burst.empty(); burst = capture.receive()) {
    note_checked(capture.input(), options);
    for (const port::Datagram& datagram : burst) {
      Packet packet;
      if (parse_packet(datagram.payload, packet) && !visit(packet, datagram)) return;
    }
  }
}

Head read_capture_head(port::InputFile file, const FileOptions& options) {
  Head head = {file.path()};
  for_each_packet(std::move(file), options,
                  [&](const Packet& packet, const port::Datagram& datagram) {
                    if (packet.count != 0) head = {head.path, datagram.time, packet.first};
                    return packet.count == 0;
                  });
  return head;
}

std::vector<Head> read_heads(const FileOptions& options, const ItchSurvey& itch_survey) {
  std::vector<Head> heads;
  for (const fs::path& path : options.paths) {
    port::InputFile file = open_regular(path);
    if (port::is_capture(file)) {
      heads.push_back(read_capture_head(std::move(file), options));
    } else if (is_binary_file(file)) {
      BinaryFile messages(std::move(file));
      ItchPart part = itch_survey.identify(path, messages.next());
      heads.push_back({path, part.day.at(messages.time_of_day()), 0, std::move(part)});
    } else {
      refuse_content(file);
    }
  }
  std::ranges::stable_sort(heads, {},
                           [](const Head& head) { return std::pair(head.time, head.number); });
  return heads;
}

/// The time of the latest message in an ITCH file.
TimeNs read_end(const Part& part, const FileOptions& options) {
  BinaryFile file{open_to_read_through(part.path, options)};
  TimeNs latest = 0;
  while (!next_unless_stopped(file, options).empty()) {
    latest = std::max(latest, file.time_of_day());
  }
  return std::get<ItchPart>(part.content).day.at(latest);
}

WildPackets find_wild(const std::vector<Head>& heads, const FileOptions& options,
                      const Recovered& recovered) {
  WildFinder finder(recovered);
  for (const Head& head : heads) {
    if (head.itch) continue;
    for_each_packet(open_to_read_through(head.path, options), options,
                    [&](const Packet& packet, const port::Datagram& datagram) {
                      finder.take(packet, datagram.destination, datagram.time);
                      return true;
                    });
  }
  return std::move(finder).conclude();
}

ImportPlan survey(std::vector<Head> heads, const ItchSurvey& itch_survey,
                  CaptureSurvey& capture_survey, const FileOptions& options, const Stream* stream) {
  ImportPlan plan;
  // Where the stream will end after the parts so far, but for the ITCH file in `unread`: that is
  // read to its end only if the next file starts within its day.
  TimeNs end = stream != nullptr ? stream->last_time() : 0;
  std::optional<Part> unread;
  for (Head& head : heads) {
    if (unread && head.time < std::get<ItchPart>(unread->content).day.at(day_ns)) {
      end = std::max(end, read_end(*unread, options));
    }
    unread.reset();
    if (head.itch) {
      Part part =
          itch_survey.examine({head.path, head.time, std::move(*head.itch)}, plan.parts, end);
      if (part.start) unread = part;
      plan.parts.push_back(std::move(part));
    } else {
      plan.parts.push_back(capture_survey.examine(head.path, end));
    }
  }
  capture_survey.conclude(plan, stream);
  return plan;
}

}  // namespace

ImportPlan plan_import(const FileOptions& options, const Stream* stream) {
  const Recovered nothing;
  const Recovered& recovered = stream != nullptr ? stream->recovered() : nothing;
  const ItchSurvey itch_survey(options, stream, recovered);
  const std::vector<Head> heads = read_heads(options, itch_survey);
  // Captures in good order are spared the search for wild numbers, and the second survey.
  WildPackets wild;
  {
    const WildPackets none;
    CaptureSurvey trusting(options, recovered, none);
    const auto finds_wild = [&] {
      if (trusting.has_jumped()) wild = find_wild(heads, options, recovered);
      return !wild.empty();
    };
    std::optional<ImportPlan> plan;
    try {
      plan = survey(heads, itch_survey, trusting, options, stream);
    } catch (const Error&) {
      if (!finds_wild()) throw;  // A wild packet contradicts the true one of its number.
    }
    if (plan && !finds_wild()) return std::move(*plan);
  }
  CaptureSurvey doubting(options, recovered, wild);
  ImportPlan plan = survey(heads, itch_survey, doubting, options, stream);
  plan.wild = std::move(wild);
  return plan;
}

port::InputFile open_to_read_through(const fs::path& path, const FileOptions& options) {
  using enum port::InputFile::Unpacker;
  return port::InputFile(path, options.unpacks_ahead ? own_thread : caller);
}

void refuse_older(const fs::path& path, TimeNs time, TimeNs end) {
  throw Error(
      fmt::format("{} has new messages from {}, which is older than the stream's end at {}; "
                  "import files in time order, or into another stream",
                  path.string(), format_time(time), format_time(end)));
}

void throw_unless_feed_gap(const Event& event) {
  if (event.kind != Event::Kind::gap || event.gap.cause != Gap::Cause::feed) ThrowOnLoss()(event);
}

void check_not_stopped(const FileOptions& options) {
  if (options.stop && options.stop()) throw Error("stopped before anything was added");
}

void note_checked(const port::InputFile& file, const FileOptions& options) {
  check_not_stopped(options);
  if (options.on_progress) options.on_progress({file.path(), file.bytes_read()});
}

}  // namespace fanwire::feed
