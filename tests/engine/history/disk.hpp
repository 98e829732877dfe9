// Disks whose power can be cut.
#pragma once

#include <mutex>

#include "engine/history/disk_calls.hpp"
#include "engine/history/synthetic.hpp"
#include "scratch_dir.hpp"

namespace fanwire::testing {

/// Holds the folder that it was made with.
class Disk {
 public:
  virtual ~Disk() = default;
  /// Each process that writes to it calls this first.
  virtual void attach() {}
  /// The kernel may write any page out at any time. This makes it write this one now.
  virtual void write_back(const std::byte* /*mapped*/) {}
  /// Leaves in the folder what a power cut might. No process may be using it.
  virtual void cut(Random& random) = 0;
};

/// Promises no more than POSIX does. It takes the place of the flushing calls, and notes what each
/// would have made durable: a range of a file, a file, or the names in one folder. At a cut, each
/// sector and each name is as it was last flushed, or as it became since, whatever the others are.
class SimulatedDisk : public Disk {
 public:
  /// A planted fault: a kind of flush that succeeds and does nothing.
  enum class Ignores : std::uint8_t { nothing, mapped_ranges, files, folders };

  explicit SimulatedDisk(const std::filesystem::path& root, Ignores ignores = Ignores::nothing);

  void attach() override;
  void write_back(const std::byte* mapped) override;
  void cut(Random& random) override;

 private:
  void flush_mapped(Bytes range) const;
  void flush_descriptor(int descriptor) const;
  void flush_file(std::uint64_t inode, std::size_t offset, std::size_t size) const;
  void note_names(const std::filesystem::path& flushed_folder = {}) const;
  [[nodiscard]] std::string surviving_content(std::uint64_t inode, Random& random) const;
  void begin_afresh() const;

  /// A hard link, so that a file outlives its name.
  [[nodiscard]] std::filesystem::path live(std::uint64_t inode) const;
  [[nodiscard]] std::filesystem::path flushed(std::uint64_t inode) const;

  std::filesystem::path root_;
  Ignores ignores_;
  ScratchDir notes_;  // In files, since the process that takes them is killed.
  std::mutex mutex_;
};

/// A real file system on a loop device, which is shut down without a flush of its log or its pages.
/// It needs root, and a mount namespace that is the caller's own.
class Ext4Disk : public Disk {
 public:
  explicit Ext4Disk(std::filesystem::path root);
  ~Ext4Disk() override;

  void cut(Random& random) override;

 private:
  void mount() const;

  std::filesystem::path root_;
  ScratchDir image_folder_;
  std::filesystem::path image_ = image_folder_.path() / "image";
};

}  // namespace fanwire::testing
