#include "base/mapping.hpp"

#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <atomic>

#include "base/error.hpp"

namespace fanwire::base {
namespace {

// Relaxed: it orders nothing.
std::atomic<std::size_t> mappings{0};

std::byte* map(void* at, std::size_t size, int protection, int flags, int fd, std::size_t offset) {
  void* address = mmap(at, size, protection, flags, fd, static_cast<off_t>(offset));
  if (address == MAP_FAILED) fail_errno("cannot map {} bytes", size);
  if (at == nullptr) mappings.fetch_add(1, std::memory_order_relaxed);
  return static_cast<std::byte*>(address);
}

constexpr int read_write = PROT_READ | PROT_WRITE;

}  // namespace

Mapping::Mapping(const Fd& file, std::size_t size, Access access)
    : data_(map(nullptr, size, access == Access::write ? read_write : PROT_READ, MAP_SHARED,
                file.get(), 0)),
      size_(size) {}

Mapping& Mapping::operator=(Mapping&& other) noexcept {
  std::swap(data_, other.data_);
  std::swap(size_, other.size_);
  return *this;
}

Mapping::~Mapping() {
  if (data_ == nullptr) return;
  munmap(data_, size_);
  mappings.fetch_sub(1, std::memory_order_relaxed);
}

std::size_t Mapping::count() noexcept { return mappings.load(std::memory_order_relaxed); }

Mapping Mapping::anonymous(std::size_t size) {
  Mapping mapping;
  mapping.data_ =
      map(nullptr, size, read_write, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  mapping.size_ = size;
  return mapping;
}

Mapping Mapping::mirrored(const Fd& file, std::size_t size, std::size_t mirror) {
  Mapping mapping(file, size + mirror, Access::write);
  map(mapping.data_ + size, mirror, read_write, MAP_SHARED | MAP_FIXED, file.get(), size - mirror);
  return mapping;
}

bool Mapping::advise(int advice, std::size_t offset, std::size_t size) const noexcept {
  const std::size_t slack = offset % page_bytes;
  return madvise(data_ + offset - slack, size + slack, advice) == 0;
}

bool Mapping::resident(std::size_t offset, std::size_t size) const noexcept {
  const std::size_t slack = offset % page_bytes;
  std::array<unsigned char, huge_page_bytes / page_bytes + 1> pages;
  const auto count = static_cast<std::ptrdiff_t>((size + slack + page_bytes - 1) / page_bytes);
  return mincore(data_ + offset - slack, size + slack, pages.data()) != 0 ||
         std::all_of(pages.begin(), pages.begin() + count,
                     [](unsigned char page) { return (page & 1) != 0; });
}

bool Mapping::populate(Access access, std::size_t offset, std::size_t size) const noexcept {
  // In steps, as each call holds the address space's lock against other threads' mmap.
  const int advice = access == Access::write ? MADV_POPULATE_WRITE : MADV_POPULATE_READ;
  for (std::size_t done = 0; done < size; done += huge_page_bytes) {
    if (!advise(advice, offset + done, std::min(huge_page_bytes, size - done))) return false;
  }
  return true;
}

Fd create_shared_memory(const char* name, std::size_t size) {
  Fd memory = Fd::or_throw(memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING), "shared memory");
  if (ftruncate(memory.get(), static_cast<off_t>(size)) != 0 ||
      fcntl(memory.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) != 0) {
    fail_errno("cannot make {} bytes of shared memory", size);
  }
  return memory;
}

Fd share_bytes(const char* name, Bytes content) {
  Fd memory = create_shared_memory(name, content.size());
  memory.write_at(0, content, "shared memory");
  return memory;
}

void check_shared_memory(const Fd& memory, std::size_t size) {
  const int seals = fcntl(memory.get(), F_GET_SEALS);
  if (seals < 0 || (seals & F_SEAL_SHRINK) == 0 || memory.size() < size) {
    fail("the peer's shared memory is not sealed at {} bytes", size);
  }
}

void forbid_new_writers(const Fd& memory) {
  if (fcntl(memory.get(), F_ADD_SEALS, F_SEAL_FUTURE_WRITE) != 0) {
    fail_errno("cannot seal shared memory");
  }
}

}  // namespace fanwire::base
