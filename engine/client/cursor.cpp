#include "client/cursor.hpp"

#include <fcntl.h>

#include "base/error.hpp"
#include "fanwire/cursors.hpp"
#include "journal/contents.hpp"
#include "journal/epochs.hpp"

namespace fanwire {
namespace client {
namespace {

using journal::Directory;

/// The file has two, in different sectors, and the older one is overwritten.
struct Slot {
  static constexpr std::size_t stride = 512;

  std::uint32_t crc = 0;
  std::uint32_t version = journal::format_version;
  std::uint64_t generation = 0;
  Cursor::Point point;

  [[nodiscard]] std::uint32_t expected_crc() const noexcept {
    return journal::crc32c(base::bytes_of(*this).subspan(sizeof(crc)));
  }
};
static_assert(sizeof(Slot) == 64);

std::string path_in_stream(std::string_view name) {
  check_cursor_name(name);
  return fmt::format("{}/{}", Directory::cursors_folder, name);
}

void claim(const base::Fd& file, std::string_view name) {
  if (!file.lock(name)) base::fail("the cursor '{}' is in use by another subscription", name);
}

/// Empty for a file that has none yet. Throws Error, with a text that goes on from "it".
std::optional<Slot> load(const base::Fd& file) {
  if (file.size() == 0) return std::nullopt;
  std::optional<Slot> newest;
  for (const std::size_t offset : {std::size_t{0}, Slot::stride}) {
    Slot slot;
    if (file.read_at(offset, std::as_writable_bytes(std::span(&slot, 1))) &&
        slot.crc == slot.expected_crc() && slot.version == journal::format_version &&
        (!newest || slot.generation > newest->generation)) {
      newest = slot;
    }
  }
  if (!newest) base::fail("is damaged");
  return newest;
}

/// Throws in the same way.
Cursor::Point carry_over(Cursor::Point point, std::uint64_t stream_id,
                         std::span<const Epoch> epochs, journal::Mark tail) {
  if (point.stream_id != stream_id) base::fail("is of another stream, or of one that was deleted");
  point.from = journal::carry_over(point.from, point.epoch, epochs);
  if (point.from.sequence > tail.sequence) {
    base::fail("had passed sequence {}, but the journal was cut and now ends at sequence {}",
               point.from.sequence - 1, tail.sequence - 1);
  }
  if (point.from.place > tail.place) point.from.place = 0;
  // Every message from its place on is no less than what a snapshot had left.
  if (point.epoch != epochs.back().id || point.snapshot.place > tail.place) point.snapshot = {0, 0};
  return point;
}

}  // namespace

Cursor::Cursor(const Directory& directory, std::string_view name)
    : name_(name), stream_id_(directory.stream_id()) {
  const std::string path = path_in_stream(name);
  directory.make_cursors_folder();
  // Again if its last holder deleted it meanwhile.
  do {
    file_ = directory.open_file(path, O_RDWR | O_CREAT | O_NOFOLLOW);
    claim(file_, name);
  } while (file_.deleted());
  folder_ = directory.open_file(Directory::cursors_folder, O_RDONLY);
}

Cursor::~Cursor() {
  if (unflushed_) fdatasync(file_.get());
  if (lseek(file_.get(), 0, SEEK_END) == 0 && !file_.deleted())
    unlinkat(folder_.get(), name_.c_str(), 0);
}

std::optional<Cursor::Point> Cursor::resume(std::span<const Epoch> epochs, journal::Mark tail) {
  try {
    const auto slot = load(file_);
    if (!slot) return std::nullopt;
    generation_ = slot->generation;
    stored_ = slot->point;
    return carry_over(stored_, stream_id_, epochs, tail);
  } catch (const Error& error) {
    base::fail("the cursor '{}' cannot resume: it {}; delete it to start again", name_,
               error.what());
  }
}

void Cursor::store(std::uint64_t epoch, journal::Mark from, journal::Mark snapshot) {
  Slot slot{.generation = generation_ + 1, .point = {stream_id_, epoch, from, snapshot}};
  if (std::memcmp(&slot.point, &stored_, sizeof(Point)) == 0) return;
  slot.crc = slot.expected_crc();
  const std::string what = fmt::format("the cursor '{}'", name_);
  file_.write_at(generation_ % 2 * Slot::stride, base::bytes_of(slot), what);
  // Without the file a restart would begin at `from` again, which can skip.
  if (generation_ == 0 && (fdatasync(file_.get()) != 0 || fsync(folder_.get()) != 0)) {
    base::fail_errno("cannot flush {}", what);
  }
  unflushed_ = generation_++ != 0;
  stored_ = slot.point;
}

}  // namespace client

std::vector<CursorInfo> list_cursors(std::string_view stream, const std::filesystem::path& dir) {
  const auto directory = journal::Directory::open(dir, stream);
  journal::SegmentCache segments(directory);
  journal::Contents contents(segments);
  std::vector<std::string> names = directory.list(journal::Directory::cursors_folder);
  std::sort(names.begin(), names.end());
  std::vector<CursorInfo> cursors;
  for (const std::string& name : names) {
    CursorInfo info{name};
    try {
      const base::Fd file = directory.open_file(client::path_in_stream(name), O_RDONLY);
      if (!file) continue;
      info.in_use = file.locked_by_another();
      if (const auto slot = client::load(file)) {
        info.next_seq = slot->point.from.sequence;
        const journal::Summary& summary = contents.summary;
        if (info.next_seq > summary.mark.sequence) contents.refresh();  // It may be moving.
        client::carry_over(slot->point, directory.stream_id(), summary.epochs, summary.mark);
        info.lag = summary.mark.sequence - info.next_seq;
      }
    } catch (const Error& error) {
      info.refusal = error.what();
    }
    cursors.push_back(std::move(info));
  }
  return cursors;
}

void delete_cursor(std::string_view stream, std::string_view name,
                   const std::filesystem::path& dir) {
  const auto directory = journal::Directory::open(dir, stream);
  directory.check_segment_versions();
  const std::string path = client::path_in_stream(name);
  const base::Fd file = directory.open_file(path, O_RDONLY);
  if (!file) base::fail("the stream '{}' has no cursor '{}'", stream, name);
  client::claim(file, name);
  if (unlinkat(directory.fd().get(), path.c_str(), 0) != 0) {
    base::fail_errno("cannot delete {}", directory.path_of(path));
  }
  directory.flush(directory.open_file(journal::Directory::cursors_folder, O_RDONLY));
}

}  // namespace fanwire
