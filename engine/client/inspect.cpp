#include "fanwire/inspect.hpp"

#include "base/error.hpp"
#include "client/connection.hpp"
#include "journal/contents.hpp"

namespace fanwire {
namespace {

template <class Read>
auto read_contents(std::string_view stream, const std::filesystem::path& dir, Read&& read) {
  const auto directory = journal::Directory::open(dir, stream);
  journal::SegmentCache segments(directory);
  return read(journal::Contents(segments));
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

StreamStat read_stat(std::string_view stream, const std::filesystem::path& dir) {
  auto connection = client::Connection::open(journal::Directory::open(dir, stream));
  const auto carried = connection ? connection->call({stream::Request::Kind::stat}) : std::nullopt;
  if (!carried || carried->empty())
    base::fail("no engine is serving the stream '{}', or it does not answer", stream);
  return stream::decode_stat(carried->front().read_all());
}

}  // namespace fanwire
