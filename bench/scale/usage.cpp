#include "scale/usage.hpp"

#include <sys/resource.h>
#include <sys/stat.h>

#include <fstream>

#include "harness/posix.hpp"

namespace fanwire::bench {
namespace {

double count_entries(const char* dir) {
  return static_cast<double>(std::distance(std::filesystem::directory_iterator(dir), {}));
}

double read_ns(clockid_t clock) {
  timespec time{};
  checked(clock_gettime(clock, &time), "read the processor time");
  return static_cast<double>(time.tv_sec) * 1e9 + static_cast<double>(time.tv_nsec);
}

}  // namespace

double held_bytes(pid_t process) {
  std::ifstream status("/proc/" + std::to_string(process) + "/status");
  double bytes = 0;
  for (std::string word; status >> word;) {
    const bool counts = word == "RssAnon:" || word == "RssShmem:" || word == "VmPTE:";
    if (double kib = 0; counts && status >> kib) bytes += kib * 1024;
  }
  return bytes;
}

double thread_count() { return count_entries("/proc/self/task"); }
double descriptor_count() { return count_entries("/proc/self/fd"); }

double others_cpu_ns() {
  const double own = read_ns(CLOCK_THREAD_CPUTIME_ID);
  return read_ns(CLOCK_PROCESS_CPUTIME_ID) - own;
}

void raise_descriptor_limit() {
  rlimit limit{};
  checked(getrlimit(RLIMIT_NOFILE, &limit), "read the descriptor limit");
  limit.rlim_cur = limit.rlim_max;
  checked(setrlimit(RLIMIT_NOFILE, &limit), "raise the descriptor limit");
}

double disk_bytes(const std::filesystem::path& dir) {
  double bytes = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(dir)) {
    struct stat status {};
    checked(lstat(entry.path().c_str(), &status), "examine " + entry.path().string());
    bytes += static_cast<double>(status.st_blocks * S_BLKSIZE);
  }
  return bytes;
}

void evict(const std::filesystem::path& dir) {
  for (const auto& entry : std::filesystem::recursive_directory_iterator(dir)) {
    if (!entry.is_regular_file()) continue;
    const File file(entry.path(), O_RDONLY);
    file.flush();  // An engine never flushes its indexes.
    errno = posix_fadvise(file.descriptor(), 0, 0, POSIX_FADV_DONTNEED);
    if (errno != 0) throw_errno("evict " + entry.path().string());
  }
}

}  // namespace fanwire::bench
