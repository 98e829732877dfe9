// libarchive would know both formats, but it drops the last block of a cut file and ignores gzip's
// checksum, so zlib and libzstd are called directly.
#include "port/byte_source.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <cstring>

#include "port/descriptor.hpp"

namespace fanwire::port {
namespace {

class FileSource final : public ByteSource {
 public:
  explicit FileSource(const std::filesystem::path& path)
      : name_(path), file_(::open(path.c_str(), O_RDONLY | O_CLOEXEC), "cannot open " + name_) {}

  std::size_t read(std::span<std::byte> space) override {
    for (;;) {
      const ssize_t count = ::read(file_.get(), space.data(), space.size());
      if (count >= 0) return static_cast<std::size_t>(count);
      if (errno != EINTR) throw_errno("cannot read " + name_);
    }
  }

 private:
  std::string name_;
  Descriptor file_;
};

/// The outcome of one call to a decompressor.
struct Step {
  std::size_t consumed = 0;
  std::size_t produced = 0;
  bool member_ended = false;
  const char* error = nullptr;
};

class Gzip {
 public:
  static constexpr std::string_view name = "gzip";

  static bool starts(Bytes bytes) { return as_text(bytes).starts_with("\x1F\x8B\x08"); }

  Gzip() {
    constexpr int gzip_wrapper = 16;
    if (inflateInit2(&stream_, MAX_WBITS + gzip_wrapper) != Z_OK) throw std::bad_alloc();
  }
  Gzip(const Gzip&) = delete;
  Gzip& operator=(const Gzip&) = delete;
  ~Gzip() { inflateEnd(&stream_); }

  Step step(Bytes input, std::span<std::byte> output) {
    stream_.next_in = reinterpret_cast<const Bytef*>(input.data());
    stream_.avail_in = static_cast<uInt>(input.size());
    stream_.next_out = reinterpret_cast<Bytef*>(output.data());
    stream_.avail_out = static_cast<uInt>(output.size());
    const int status = inflate(&stream_, Z_NO_FLUSH);
    Step step{input.size() - stream_.avail_in, output.size() - stream_.avail_out,
              status == Z_STREAM_END};
    if (step.member_ended) {
      inflateReset(&stream_);
    } else if (status != Z_OK && status != Z_BUF_ERROR) {
      step.error = stream_.msg != nullptr ? stream_.msg : zError(status);
    }
    return step;
  }

 private:
  z_stream stream_{};
};

class Zstd {
 public:
  static constexpr std::string_view name = "zstd";

  static bool starts(Bytes bytes) {
    std::uint32_t magic = 0;
    if (bytes.size() < sizeof magic) return false;
    std::memcpy(&magic, bytes.data(), sizeof magic);
    // pzstd opens with a skippable frame.
    return magic == ZSTD_MAGICNUMBER ||
           (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START;
  }

  Zstd() {
    if (!context_) throw std::bad_alloc();
  }

  Step step(Bytes input, std::span<std::byte> output) {
    // An error hides what the same call produced, so each call gets no more than one block.
    ZSTD_inBuffer from{input.data(), std::min(input.size(), wanted_), 0};
    ZSTD_outBuffer to{output.data(), output.size(), 0};
    const std::size_t hint = ZSTD_decompressStream(context_.get(), &to, &from);
    if (ZSTD_isError(hint) != 0) return {.error = ZSTD_getErrorName(hint)};
    wanted_ = hint > block_header_bytes ? hint - block_header_bytes : 1;
    return {from.pos, to.pos, hint == 0};
  }

 private:
  static constexpr std::size_t block_header_bytes = 3;  // A hint covers the next block's.

  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context_{ZSTD_createDCtx(), &ZSTD_freeDCtx};
  std::size_t wanted_ = 1;
};

template <class Codec>
class Decompressor final : public ByteSource {
 public:
  explicit Decompressor(InputFile packed) : packed_(std::move(packed)) {}

  std::size_t read(std::span<std::byte> space) override {
    while (fault_.empty() && (within_member_ || find_member())) {
      const Step step = codec_.step(packed_.peek(), space);
      packed_.skip(step.consumed);
      within_member_ = !step.member_ended;
      if (step.error != nullptr) {
        fault_ = fmt::format("the {} data cannot be read beyond its byte {} ({})", Codec::name,
                             packed_.offset(), step.error);
      } else if (within_member_ && step.consumed == 0 && step.produced == 0) {
        fault_ =
            fmt::format("the {} data stops early, after {} bytes", Codec::name, packed_.offset());
      }
      if (step.produced != 0) return step.produced;
    }
    return 0;
  }

  [[nodiscard]] std::string fault() const override { return fault_; }

 private:
  /// Passes over the zeros with which tapes and block devices pad a file. False at its end.
  bool find_member() {
    for (Bytes bytes = packed_.peek(); !bytes.empty(); bytes = packed_.peek()) {
      if (bytes.front() != std::byte{0}) return true;
      packed_.skip(1);
    }
    return false;
  }

  InputFile packed_;
  Codec codec_;
  bool within_member_ = false;
  std::string fault_;
};

}  // namespace

std::unique_ptr<ByteSource> open_file(const std::filesystem::path& path) {
  return std::make_unique<FileSource>(path);
}

std::unique_ptr<ByteSource> open_compressed(InputFile& file) {
  constexpr std::size_t magic_bytes_max = 4;
  const Bytes start = file.peek(magic_bytes_max);
  if (Gzip::starts(start)) return std::make_unique<Decompressor<Gzip>>(std::move(file));
  if (Zstd::starts(start)) return std::make_unique<Decompressor<Zstd>>(std::move(file));
  return nullptr;
}

}  // namespace fanwire::port
