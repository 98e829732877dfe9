// Reads a file or a pipe in constant memory, seeing through gzip and zstd.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "fanwire/types.hpp"

namespace fanwire::port {

class ByteSource;

/// Why a file's content ends before it should.
struct Cut {
  std::uint64_t offset = 0;  ///< In the content, after any decompression. All before it was read.
  std::string reason;        ///< Such as "the gzip data stops early".
};

/// As in "cut short at byte 3480: the gzip data stops early".
[[nodiscard]] std::string describe(const Cut& cut);

class InputFile {
 public:
  static constexpr std::size_t peek_bytes_max = std::size_t{256} << 10;

  /// Which thread unpacks. One of its own suits a regular file that is read through at full speed.
  enum class Unpacker : std::uint8_t { caller, own_thread };

  /// Compression is known by content, and members may be concatenated. Throws Error.
  explicit InputFile(const std::filesystem::path& path, Unpacker unpacker = Unpacker::caller);
  InputFile(InputFile&& other) noexcept;
  InputFile& operator=(InputFile&& other) noexcept;
  ~InputFile();

  /// All that is buffered from `offset` on, valid until the next `peek`. That is at least `wanted`
  /// bytes (up to peek_bytes_max), unless the content ends sooner. Throws Error if reading fails.
  [[nodiscard]] Bytes peek(std::size_t wanted = 1) {
    if (end_ - next_ < wanted) [[unlikely]] {
      fill(wanted);
    }
    return {buffer_.data() + next_, end_ - next_};
  }

  /// Passes over bytes that `peek` has shown.
  void skip(std::size_t count) noexcept { next_ += count; }

  /// How much content has been skipped.
  [[nodiscard]] std::uint64_t offset() const noexcept { return buffer_offset_ + next_; }
  /// How much of the file itself has been read, which is less than its content if it is packed.
  [[nodiscard]] std::uint64_t bytes_read() const noexcept { return bytes_read_; }
  /// Once `peek` has come up short: set if the compressed data was cut or damaged.
  [[nodiscard]] const std::optional<Cut>& cut() const noexcept { return cut_; }
  [[nodiscard]] const std::filesystem::path& path() const noexcept { return path_; }

 private:
  InputFile(std::filesystem::path path, std::unique_ptr<ByteSource> source);
  void fill(std::size_t wanted);

  std::filesystem::path path_;
  std::unique_ptr<ByteSource> source_;  // Null after the end.
  std::vector<std::byte> buffer_;
  std::size_t next_ = 0;
  std::size_t end_ = 0;
  std::uint64_t buffer_offset_ = 0;
  std::uint64_t bytes_read_ = 0;
  std::optional<Cut> cut_;
};

}  // namespace fanwire::port
