// Where an InputFile's bytes come from: the file itself, or a decompressor that reads it.
#pragma once

#include <memory>

#include "port/input_file.hpp"

namespace fanwire::port {

class ByteSource {
 public:
  virtual ~ByteSource() = default;
  /// Fills some of `space` and says how much. 0 means the end.
  virtual std::size_t read(std::span<std::byte> space) = 0;
  /// Of the file itself.
  [[nodiscard]] virtual std::uint64_t bytes_read() const = 0;
  /// At the end: why it came too soon, or empty if it did not.
  [[nodiscard]] virtual std::string fault() const { return {}; }
};

[[nodiscard]] std::unique_ptr<ByteSource> open_file(const std::filesystem::path& path);
/// Null, leaving `file` as it was, unless `file` starts as gzip or zstd data does.
[[nodiscard]] std::unique_ptr<ByteSource> open_compressed(InputFile& file);

}  // namespace fanwire::port
