#include "engine/history/disk_calls.hpp"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>

namespace fanwire::testing {

std::function<int(const DiskCall&)> disk_call_handler;

void around_disk_calls(const std::function<void()>& visit) {
  disk_call_handler = [visit, inner = disk_call_handler](const DiskCall& call) {
    visit();
    const int result = inner ? inner(call) : call.perform();
    const int error = errno;
    visit();
    errno = error;
    return result;
  };
}

namespace {

template <class... Arguments>
int intercept(DiskCall call, long number, Arguments... arguments) {
  call.perform = [=] { return static_cast<int>(syscall(number, arguments...)); };
  return disk_call_handler ? disk_call_handler(call) : call.perform();
}

}  // namespace

extern "C" {

int msync(void* address, std::size_t size, int flags) {
  const Bytes flushed(static_cast<const std::byte*>(address), (flags & MS_SYNC) != 0 ? size : 0);
  return intercept({DiskCall::Kind::flush_mapped, -1, flushed}, SYS_msync, address, size, flags);
}

int fsync(int file) { return intercept({DiskCall::Kind::flush_descriptor, file}, SYS_fsync, file); }

int fdatasync(int file) {
  return intercept({DiskCall::Kind::flush_descriptor, file}, SYS_fdatasync, file);
}

int renameat(int from_folder, const char* from, int to_folder, const char* to) noexcept {
  return intercept({}, SYS_renameat, from_folder, from, to_folder, to);
}

int unlinkat(int folder, const char* name, int flags) noexcept {
  return intercept({}, SYS_unlinkat, folder, name, flags);
}
}

}  // namespace fanwire::testing
