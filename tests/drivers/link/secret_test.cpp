#include "link/secret.hpp"

#include <gmock/gmock.h>

#include <fstream>

#include "scratch_dir.hpp"

namespace fanwire::link {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using testing::ThrowsMessage;

bool same(const Key& one, const Key& other) {
  return std::equal(one.data(), one.data() + Key::size, other.data());
}

std::string utf16(std::string_view text, bool big) {
  std::string wide = big ? "\xFE\xFF" : "\xFF\xFE";
  for (const char each : text) wide += big ? std::string{'\0', each} : std::string{each, '\0'};
  return wide;
}

struct LinkSecret : testing::Test {
  Secret read(const std::string& text) const {
    std::ofstream(file, std::ios::binary) << text;
    return read_secret(file);
  }

  ScratchDir dir;
  std::filesystem::path file = dir.path() / "secret";
  std::string secret = new_secret_text();
};

TEST_F(LinkSecret, each_new_one_is_different) {
  EXPECT_THAT(secret, testing::MatchesRegex("[0-9a-f]{64}"));
  EXPECT_FALSE(same(read(secret), read(new_secret_text())));
}

TEST_F(LinkSecret, a_file_reads_the_same_however_it_was_saved) {
  for (const std::string& text :
       {secret + "\n", secret + "\r\n", secret + "\r", "\n \t" + secret + "  \n\n",
        "\xEF\xBB\xBF" + secret + "\r\n", '"' + secret + "\" \r\n", "'" + secret + "'",
        "# Caf\xC3\xA9\n" + secret, utf16(secret + "\r\n", false), utf16(secret + "\r\n", true)}) {
    EXPECT_TRUE(same(read(text), read(secret))) << testing::PrintToString(text);
  }
}

TEST_F(LinkSecret, a_bad_file_is_named_and_its_text_is_not) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "holds no secret"},
      {"# Only this.\r\n", "holds no secret"},
      {secret.substr(0, 15), "under 16 characters"},
      {secret + "\n" + secret, "more than one line"},
      {secret + "\xC2\xA0", "not plain ASCII"},
      {secret + std::string(5000, ' '), "more than 4096 bytes"}};
  for (const auto& each : cases) {
    EXPECT_THAT([&] { read(each.first); },
                ThrowsMessage<Error>(AllOf(HasSubstr(file.string()), HasSubstr(each.second),
                                           Not(HasSubstr(secret.substr(0, 15))))));
  }
  EXPECT_THAT([&] { (void)read_secret(dir.path()); }, ThrowsMessage<Error>(HasSubstr("directory")));
  EXPECT_THAT([&] { (void)read_secret(dir.path() / "x"); },
              ThrowsMessage<Error>(HasSubstr("No such")));
}

TEST_F(LinkSecret, one_given_in_place_of_its_file_is_not_repeated) {
  EXPECT_THAT([&] { (void)read_secret(secret); },
              ThrowsMessage<Error>(AllOf(HasSubstr("file's name"), Not(HasSubstr(secret)))));
}

}  // namespace
}  // namespace fanwire::link
