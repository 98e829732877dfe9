// libarchive would know both formats, but it drops the last block of a cut file and ignores gzip's
// checksum, so the decompressors are called directly.
#include "port/byte_source.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <isa-l/igzip_lib.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <cstring>

#include "base/error.hpp"
#include "base/fd.hpp"

namespace fanwire::port {
namespace {

class FileSource final : public ByteSource {
 public:
  explicit FileSource(const std::filesystem::path& path)
      : name_(path), file_(base::Fd::or_throw(::open(path.c_str(), O_RDONLY | O_CLOEXEC), name_)) {}

  std::size_t read(std::span<std::byte> space) override {
    for (;;) {
      const ssize_t count = ::read(file_.get(), space.data(), space.size());
      if (count >= 0) {
        bytes_read_ += static_cast<std::size_t>(count);
        return static_cast<std::size_t>(count);
      }
      if (errno != EINTR) base::fail_errno("cannot read {}", name_);
    }
  }

  [[nodiscard]] std::uint64_t bytes_read() const override { return bytes_read_; }

 private:
  std::uint64_t bytes_read_ = 0;
  std::string name_;
  base::Fd file_;
};

/// The outcome of one call to a decompressor.
struct Step {
  std::size_t consumed = 0;
  std::size_t produced = 0;
  bool member_ended = false;
  const char* error = nullptr;
};

/// ISA-L inflates twice as fast as zlib, which reads only each member's header: ISA-L loses its
/// place in one that comes in pieces.
class Gzip {
 public:
  static constexpr std::string_view name = "gzip";

  static bool starts(Bytes bytes) { return as_text(bytes).starts_with("\x1F\x8B\x08"); }

  Gzip() {
    constexpr int gzip_wrapper = 16;
    if (inflateInit2(&header_, MAX_WBITS + gzip_wrapper) != Z_OK) throw std::bad_alloc();
  }
  Gzip(const Gzip&) = delete;
  Gzip& operator=(const Gzip&) = delete;
  ~Gzip() { inflateEnd(&header_); }

  Step step(Bytes input, std::span<std::byte> output) {
    return in_header_ ? read_header(input, output) : read_body(input, output);
  }

 private:
  Step read_header(Bytes input, std::span<std::byte> output) {
    constexpr int before_a_block = 128;
    header_.next_in = reinterpret_cast<const Bytef*>(input.data());
    header_.avail_in = static_cast<uInt>(input.size());
    header_.next_out = reinterpret_cast<Bytef*>(output.data());
    const int status = inflate(&header_, Z_BLOCK);
    Step step{.consumed = input.size() - header_.avail_in};
    if (status != Z_OK && status != Z_BUF_ERROR) {
      step.error = header_.msg != nullptr ? header_.msg : zError(status);
    } else if ((header_.data_type & before_a_block) != 0) {
      in_header_ = false;
      inflateReset(&header_);
      isal_inflate_init(&body_);
      body_.crc_flag = ISAL_GZIP_NO_HDR_VER;  // It checks the trailer.
    }
    return step;
  }

  Step read_body(Bytes input, std::span<std::byte> output) {
    body_.next_in = reinterpret_cast<std::uint8_t*>(const_cast<std::byte*>(input.data()));
    body_.avail_in = static_cast<std::uint32_t>(input.size());
    body_.next_out = reinterpret_cast<std::uint8_t*>(output.data());
    body_.avail_out = static_cast<std::uint32_t>(output.size());
    const int status = isal_inflate(&body_);
    in_header_ = body_.block_state == ISAL_BLOCK_FINISH;
    Step step{input.size() - body_.avail_in, output.size() - body_.avail_out, in_header_};
    if (status < 0)
      step.error = status == ISAL_INCORRECT_CHECKSUM ? "wrong checksum" : "invalid code";
    return step;
  }

  bool in_header_ = true;
  z_stream header_{};
  inflate_state body_{};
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

  [[nodiscard]] std::uint64_t bytes_read() const override { return packed_.offset(); }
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
