#include "fanwire/inspect.hpp"

#include <sys/stat.h>

#include <fstream>
#include <set>

#include "base/error.hpp"
#include "client/connection.hpp"
#include "journal/contents.hpp"
#include "journal/index_builder.hpp"

namespace fanwire {
namespace {

template <class Read>
auto read_contents(std::string_view stream, const std::filesystem::path& dir, Read&& read) {
  const auto directory = journal::Directory::open(dir, stream);
  journal::SegmentCache segments(directory);
  return read(journal::Contents(segments));
}

std::uint64_t pinned_by(std::int64_t pid, std::string_view stream) {
  constexpr std::string_view deleted = ".segment (deleted)";
  const std::string folder = fmt::format("/{}/", stream);
  std::ifstream maps(fmt::format("/proc/{}/maps", pid));
  std::set<std::string> files;
  std::uint64_t bytes = 0;
  for (std::string line; std::getline(maps, line);) {
    if (!line.ends_with(deleted)) continue;
    const std::size_t name = line.rfind('/') + 1;
    if (!line.substr(0, name).ends_with(folder) || !files.insert(line.substr(name)).second)
      continue;
    bytes +=
        std::stoull(line.substr(line.find('-') + 1), nullptr, 16) - std::stoull(line, nullptr, 16);
  }
  return bytes;
}

}  // namespace

Range read_range(std::string_view stream, const std::filesystem::path& dir) {
  return read_contents(stream, dir, [](const journal::Contents& found) { return found.range(); });
}

std::map<std::string, std::string, std::less<>> read_notes(std::string_view stream,
                                                           const std::filesystem::path& dir) {
  return read_contents(
      stream, dir, [](const journal::Contents& found) { return found.summary.recovered().notes; });
}

IndexCheck check_indexes(std::string_view stream, const std::filesystem::path& dir) {
  using journal::IndexBuilder;
  const auto directory = journal::Directory::open(dir, stream);
  journal::SegmentCache segments(directory);
  const journal::Contents contents(segments);
  const journal::Place tail = contents.summary.mark.place;
  // The last segment is finished only after a clean stop.
  const journal::SegmentNumber end = journal::segment_of(tail) + (contents.summary.run ? 0 : 1);
  // Another user's files, such as root's, might be closed to the stream's own readers.
  struct stat status {};
  const bool ours = fstat(directory.fd().get(), &status) == 0 && status.st_uid == geteuid();

  IndexCheck check;
  IndexBuilder builder(directory);
  for (const journal::SegmentNumber number : directory.segments()) {
    if (number >= end) break;
    if (!IndexBuilder::needs_repair(segments, number, tail, IndexBuilder::Check::whole)) {
      ++check.sound;
      continue;
    }
    try {
      ++(ours && builder.rebuild(segments, number, tail) ? check.rebuilt : check.left);
    } catch (const base::SystemError&) {
      ++check.left;
    }
  }
  return check;
}

StreamStat read_stat(std::string_view stream, const std::filesystem::path& dir, Pins pins) {
  auto connection = client::Connection::open(journal::Directory::open(dir, stream));
  const auto carried = connection ? connection->call({stream::Request::Kind::stat}) : std::nullopt;
  if (!carried || carried->empty())
    base::fail("no engine is serving the stream '{}', or it does not answer", stream);
  StreamStat stat = stream::decode_stat(carried->front().read_all());
  // A /proc that was mounted for an outer namespace numbers processes in another way.
  std::error_code unreadable;
  const auto self = std::filesystem::read_symlink("/proc/self", unreadable);
  if (pins == Pins::skip || self != std::to_string(getpid())) return stat;
  std::map<std::int64_t, std::uint64_t> pinned;
  for (SubscriberStat& subscriber : stat.subscribers) {
    const auto [known, is_new] = pinned.try_emplace(subscriber.pid);
    if (is_new) known->second = pinned_by(subscriber.pid, stream);
    subscriber.pinned_bytes = known->second;
  }
  return stat;
}

}  // namespace fanwire
