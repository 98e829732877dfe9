// Memory maps, and memory that processes share by descriptor.
#pragma once

#include <cstddef>

#include "base/fd.hpp"

namespace fanwire::base {

inline constexpr std::size_t page_bytes = 4096;
inline constexpr std::size_t huge_page_bytes = std::size_t{2} << 20;

enum class Access { read, write };

class Mapping {
 public:
  Mapping() = default;
  Mapping(const Fd& file, std::size_t size, Access access);
  Mapping(Mapping&& other) noexcept { *this = std::move(other); }
  Mapping& operator=(Mapping&& other) noexcept;
  ~Mapping();

  /// Zeroed private memory that costs nothing until it is touched.
  static Mapping anonymous(std::size_t size);
  /// A writable map of `file` whose last `mirror` bytes follow it again, so a ring needs no wrap.
  static Mapping mirrored(const Fd& file, std::size_t size, std::size_t mirror);

  /// How many the process has.
  [[nodiscard]] static std::size_t count() noexcept;

  [[nodiscard]] std::byte* data() const noexcept { return data_; }
  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  template <class T>
  [[nodiscard]] T* as(std::size_t offset = 0) const noexcept {
    return reinterpret_cast<T*>(data_ + offset);
  }

  /// madvise on the pages that hold the range. False, with `errno`, if it fails.
  bool advise(int advice, std::size_t offset, std::size_t size) const noexcept;
  /// Whether touching the range, of a huge page at most, would not wait for the disk.
  [[nodiscard]] bool resident(std::size_t offset, std::size_t size) const noexcept;
  /// Takes the range's page faults now, so that the hot path has none.
  bool populate(Access access, std::size_t offset, std::size_t size) const noexcept;

 private:
  std::byte* data_ = nullptr;
  std::size_t size_ = 0;
};

/// A memfd that can neither shrink nor grow, so that no peer can cause SIGBUS.
[[nodiscard]] Fd create_shared_memory(const char* name, std::size_t size);
/// Such a memfd with this content, for what is too large for a socket's message.
[[nodiscard]] Fd share_bytes(const char* name, Bytes content);
/// Throws Error unless a peer's descriptor is such a memfd, of at least `size` bytes.
void check_shared_memory(const Fd& memory, std::size_t size);
/// Leaves the existing writable maps as the only way to change the memory or to free its pages.
void forbid_new_writers(const Fd& memory);

}  // namespace fanwire::base
