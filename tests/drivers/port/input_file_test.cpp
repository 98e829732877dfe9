#include "port/input_file.hpp"

#include <gtest/gtest.h>
#include <sys/stat.h>
#include <zlib.h>
#include <zstd.h>

#include <random>
#include <thread>

#include "test_bytes.hpp"

namespace fanwire::port::testing {
namespace {

std::string sample(std::size_t size) {
  std::mt19937 random(2);
  std::string text(size, 0);
  for (char& letter : text) letter = static_cast<char>('a' + random() % 16);
  return text;
}

std::string gzip(std::string text) {
  z_stream stream{};
  deflateInit2(&stream, 1, Z_DEFLATED, MAX_WBITS + 16, 8, Z_DEFAULT_STRATEGY);
  std::string packed(deflateBound(&stream, text.size()), 0);
  stream.next_in = reinterpret_cast<Bytef*>(text.data());
  stream.avail_in = static_cast<uInt>(text.size());
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = static_cast<uInt>(packed.size());
  deflate(&stream, Z_FINISH);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  return packed;
}

std::string zstd(const std::string& text) {
  ZSTD_CCtx* const context = ZSTD_createCCtx();
  ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
  std::string packed(ZSTD_compressBound(text.size()), 0);
  packed.resize(ZSTD_compress2(context, packed.data(), packed.size(), text.data(), text.size()));
  ZSTD_freeCCtx(context);
  return packed;
}

struct Outcome {
  std::string content;
  std::optional<Cut> cut;
};

Outcome read_path(const std::filesystem::path& path) {
  constexpr std::size_t piece = 1001;
  InputFile file(path);
  std::string content;
  for (Bytes bytes = file.peek(piece); !bytes.empty(); bytes = file.peek(piece)) {
    const std::size_t count = std::min(piece, bytes.size());
    content += as_text(bytes.first(count));
    file.skip(count);
    EXPECT_EQ(file.offset(), content.size());
    EXPECT_TRUE(count == piece || file.peek().empty());
  }
  return {content, file.cut()};
}

Outcome read(const std::string& bytes) { return read_path(ScratchFile(bytes).path()); }

TEST(input_file, every_packing_gives_the_same_content) {
  for (const std::size_t size : {0U, 1U, 3U, 262'144U, 700'000U}) {
    const std::string text = sample(size);
    const std::string head = text.substr(0, size / 3);
    const std::string tail = text.substr(size / 3);
    const std::string skippable = integer(0x184D2A50, 4, false) + integer(2, 4, false) + "xx";
    for (const std::string& bytes :
         {text, gzip(text), zstd(text), gzip(head) + gzip("") + gzip(tail), zstd(head) + zstd(tail),
          gzip(text) + std::string(512, 0), skippable + zstd(text)}) {
      const Outcome outcome = read(bytes);
      EXPECT_TRUE(outcome.content == text) << size;
      EXPECT_FALSE(outcome.cut) << size;
    }
  }
}

TEST(input_file, a_pipe_that_trickles_is_read_whole) {
  const ScratchDir dir;
  const std::filesystem::path pipe = dir.path() / "pipe";
  ASSERT_EQ(mkfifo(pipe.c_str(), 0600), 0);
  const std::string text = sample(5000);
  const std::jthread writer([&] {
    std::ofstream out(pipe);
    std::string packed = gzip(text);
    packed[3] |= 0x0C;  // It has an extra field, and a name.
    packed.insert(10, std::string("\2\0ab"
                                  "name",
                                  9));
    for (const char byte : packed) out.put(byte).flush();
  });
  EXPECT_EQ(read_path(pipe).content, text);
}

TEST(input_file, cut_gzip_gives_all_that_zlib_can_recover) {
  const std::string packed = gzip(sample(400'000));
  for (std::size_t size = packed.size() - 1; size > 20'000; size -= 20'011) {
    const ScratchFile file(packed.substr(0, size));
    gzFile reference = gzopen(file.path().c_str(), "r");
    std::string expected(400'000, 0);
    expected.resize(gzfread(expected.data(), 1, expected.size(), reference));
    gzclose(reference);

    const Outcome outcome = read_path(file.path());
    ASSERT_GT(expected.size(), size);
    EXPECT_TRUE(outcome.content == expected) << size;
    EXPECT_EQ(describe(outcome.cut.value_or(Cut{})),
              "cut short at byte " + std::to_string(expected.size()) +
                  ": the gzip data stops early, after " + std::to_string(size) + " bytes");
  }
}

TEST(input_file, cut_zstd_gives_every_whole_block) {
  constexpr std::size_t block = ZSTD_BLOCKSIZE_MAX;
  const std::string text = sample(3 * block);
  const std::string packed = zstd(text);
  const Outcome outcome = read(packed.substr(0, packed.size() - 100));
  EXPECT_TRUE(outcome.content == text.substr(0, 2 * block));
  EXPECT_EQ(outcome.cut.value_or(Cut{}).offset, 2 * block);
}

TEST(input_file, no_cut_of_compressed_data_passes_for_its_end) {
  for (const std::string& packed : {gzip(sample(100)), zstd(sample(100))}) {
    for (std::size_t size = 4; size < packed.size(); ++size) {
      EXPECT_TRUE(read(packed.substr(0, size)).cut) << size;
    }
  }
}

TEST(input_file, a_wrong_checksum_or_trailing_garbage_is_reported_after_the_content) {
  const std::string text = sample(300'000);
  std::string bad_gzip = gzip(text);
  bad_gzip[bad_gzip.size() - 6] ^= 1;
  std::string bad_zstd = zstd(text);
  bad_zstd.back() ^= 1;
  for (const std::string& bytes :
       {bad_gzip, bad_zstd, gzip(text) + "some garbage", zstd(text) + "some garbage"}) {
    const Outcome outcome = read(bytes);
    EXPECT_EQ(outcome.content.size(), text.size());
    EXPECT_PRED2(contains, outcome.cut.value_or(Cut{}).reason, "data cannot be read");
  }
}

TEST(input_file, a_missing_file_or_a_folder_is_named) {
  const ScratchDir dir;
  EXPECT_PRED2(contains, error_of([&] { read_path(dir.path() / "gone"); }), "gone: No such file");
  EXPECT_PRED2(contains, error_of([&] { read_path(dir.path()); }), ": Is a directory");
}

}  // namespace
}  // namespace fanwire::port::testing
