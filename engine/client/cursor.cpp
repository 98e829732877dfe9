#include "client/cursor.hpp"

#include <fcntl.h>
#include <sys/stat.h>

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

/// Empty if it does not exist and `flags` do not create it.
base::Fd open_in(const base::Fd& folder, std::string_view name, int flags) {
  check_cursor_name(name);
  if (!folder) return {};
  // The folder decides whether the group gets in.
  constexpr mode_t mode = S_IRUSR | S_IWUSR | S_IRGRP | S_IWGRP;
  base::Fd file(
      openat(folder.get(), std::string(name).c_str(), flags | O_NOFOLLOW | O_CLOEXEC, mode));
  if (!file && (errno != ENOENT || (flags & O_CREAT) != 0))
    base::fail_errno("cannot open the cursor '{}'", name);
  return file;
}

void claim(const base::Fd& file, std::string_view name) {
  if (!file.lock(name)) base::fail("the cursor '{}' is in use by another subscription", name);
}

/// Empty for a file that has none yet. Throws Error, with a text that goes on from "it".
std::optional<Slot> newest_slot(const base::Fd& file) {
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
Cursor::Point carry_over(Cursor::Point point, const Directory& directory,
                         std::span<const Epoch> epochs, journal::Mark tail) {
  if (!journal::is_possible(point.from) || !journal::is_possible(point.snapshot))
    base::fail("is damaged");
  if (point.stream_id != directory.stream_id())
    base::fail("is of another stream, or of one that was deleted");
  point.from = journal::carry_over(point.from, point.epoch, epochs);
  // A replica fetches again what it has lost.
  if (point.from.sequence > tail.sequence && !directory.is_replica()) {
    base::fail("had passed sequence {}, but the journal was cut and now ends at sequence {}",
               point.from.sequence - 1, tail.sequence - 1);
  }
  if (point.from.place > tail.place) point.from.place = 0;
  // Every message from its place on is no less than what a snapshot had left.
  if (point.epoch != epochs.back().id || point.snapshot.place > tail.place) point.snapshot = {0, 0};
  return point;
}

}  // namespace

base::Fd cursors_folder_of(const Directory& directory) {
  directory.make_cursors_folder();
  base::Fd folder = directory.open_file(Directory::cursors_folder, O_RDONLY);
  if (!folder) base::fail("cannot make {}", directory.path_of(Directory::cursors_folder));
  return folder;
}

Cursor::Cursor(base::Fd folder, std::string_view name) : name_(name), folder_(std::move(folder)) {
  // Again if its last holder deleted it meanwhile.
  do {
    file_ = open_in(folder_, name, O_RDWR | O_CREAT);
    claim(file_, name);
  } while (file_.deleted());
}

Cursor::~Cursor() {
  if (unflushed_) fdatasync(file_.get());
  if (lseek(file_.get(), 0, SEEK_END) == 0 && !file_.deleted())
    unlinkat(folder_.get(), name_.c_str(), 0);
}

void Cursor::refuse(const Error& cause) const {
  base::fail("the cursor '{}' cannot resume: it {}; delete it to start again", name_, cause.what());
}

std::optional<Cursor::Point> Cursor::load() {
  try {
    const auto slot = newest_slot(file_);
    if (!slot) return std::nullopt;
    generation_ = slot->generation;
    return stored_ = slot->point;
  } catch (const Error& error) {
    refuse(error);
  }
}

std::optional<Cursor::Point> Cursor::resume(const Directory& directory,
                                            std::span<const Epoch> epochs, journal::Mark tail) {
  if (!load()) return std::nullopt;
  try {
    return carry_over(stored_, directory, epochs, tail);
  } catch (const Error& error) {
    refuse(error);
  }
}

void Cursor::store(const Point& point) {
  Slot slot{.generation = generation_ + 1, .point = point};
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

std::vector<CursorInfo> Cursor::list(const base::Fd& folder, std::vector<std::string> names,
                                     const std::function<void(const Point&, CursorInfo&)>& judge) {
  std::sort(names.begin(), names.end());
  std::vector<CursorInfo> cursors;
  for (const std::string& name : names) {
    CursorInfo info{name};
    try {
      const base::Fd file = open_in(folder, name, O_RDONLY);
      if (!file) continue;
      info.in_use = file.locked_by_another();
      if (const auto slot = newest_slot(file)) {
        info.next_seq = slot->point.from.sequence;
        judge(slot->point, info);
      }
    } catch (const Error& error) {
      // This process's limits say nothing of the cursor.
      const auto* const failed = dynamic_cast<const base::SystemError*>(&error);
      if (failed != nullptr && (failed->code() == EMFILE || failed->code() == ENOMEM)) throw;
      info.refusal = error.what();
    }
    cursors.push_back(std::move(info));
  }
  return cursors;
}

void Cursor::remove(const base::Fd& folder, std::string_view stream, std::string_view name) {
  const base::Fd file = open_in(folder, name, O_RDONLY);
  if (!file) base::fail("the stream '{}' has no cursor '{}'", stream, name);
  claim(file, name);
  if (unlinkat(folder.get(), std::string(name).c_str(), 0) != 0 || fsync(folder.get()) != 0) {
    base::fail_errno("cannot delete the cursor '{}'", name);
  }
}

}  // namespace client

std::vector<CursorInfo> list_cursors(std::string_view stream, const std::filesystem::path& dir) {
  const auto directory = journal::Directory::open(dir, stream);
  journal::SegmentCache segments(directory);
  journal::Contents contents(segments);
  const char* const folder = journal::Directory::cursors_folder;
  return client::Cursor::list(directory.open_file(folder, O_RDONLY), directory.list(folder),
                              [&](const client::Cursor::Point& point, CursorInfo& info) {
                                const journal::Summary& summary = contents.summary;
                                if (info.next_seq > summary.mark.sequence)
                                  contents.refresh();  // It may be moving.
                                client::carry_over(point, directory, summary.epochs, summary.mark);
                                info.lag = summary.mark.sequence -
                                           std::min(info.next_seq, summary.mark.sequence);
                              });
}

void delete_cursor(std::string_view stream, std::string_view name,
                   const std::filesystem::path& dir) {
  const auto directory = journal::Directory::open(dir, stream);
  directory.check_segment_versions();
  client::Cursor::remove(directory.open_file(journal::Directory::cursors_folder, O_RDONLY), stream,
                         name);
}

}  // namespace fanwire
