#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include <sstream>

#include "engine/fixture.hpp"
#include "engine/history/disk.hpp"
#include "engine/history/doomed.hpp"

namespace fanwire::testing {
namespace {

// From the kernel's include/uapi/linux/ext4.h, which older headers lack.
constexpr unsigned long shut_down = _IOR('X', 125, std::uint32_t);
constexpr std::uint32_t without_log_flush = 2;

template <class... Words>
void run(const Words&... words) {
  std::ostringstream command;
  ((command << words << ' '), ...);
  demand(std::system(command.str().c_str()) == 0, "this failed: " + command.str());
}

dev_t device_of(const std::filesystem::path& path) {
  struct stat status {};
  demand(stat(path.c_str(), &status) == 0, "cannot find " + path.string());
  return status.st_dev;
}

}  // namespace

Ext4Disk::Ext4Disk(std::filesystem::path root) : root_(std::move(root)) {
  run("/sbin/mkfs.ext4 -q -b 4096 -E lazy_journal_init", image_, "256M >/dev/null");
  mount();
}

Ext4Disk::~Ext4Disk() { umount(root_.c_str()); }

void Ext4Disk::mount() const { run("mount -o loop", image_, root_); }

void Ext4Disk::cut(Random& /*random*/) {
  demand(device_of(root_) != device_of(root_.parent_path()), "the test's disk is not mounted");
  const int folder = open(root_.c_str(), O_RDONLY | O_DIRECTORY);
  const bool down = ioctl(folder, shut_down, &without_log_flush) == 0;
  close(folder);
  demand(down, "cannot shut the test's disk down");
  // The kernel may let go of a dead process's files a little later.
  eventually([&] { return umount(root_.c_str()) == 0; });
  mount();
}

}  // namespace fanwire::testing
