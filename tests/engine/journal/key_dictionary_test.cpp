#include "journal/key_dictionary.hpp"

#include <gtest/gtest.h>

#include <thread>

namespace fanwire::journal {
namespace {

/// Of every size: all zeros, and each of those with one other byte.
std::vector<std::string> near_twins() {
  std::vector<std::string> keys;
  for (std::size_t size = 1; size <= key_bytes_max; size += size < 40 ? 1 : 43) {
    keys.emplace_back(size, '\0');
    for (std::size_t at = 0; at < size; ++at) {
      for (const char byte : {'\x01', '\xff'}) keys.emplace_back(size, '\0')[at] = byte;
    }
  }
  return keys;
}

std::optional<KeyId> find_exact(const KeyDictionary& dictionary, const std::string& key) {
  const std::vector<char> exact(key.begin(), key.end());  // So that ASan sees an overread.
  return dictionary.find({exact.data(), exact.size()});
}

TEST(KeyDictionary, keys_that_differ_in_one_byte_or_in_size_are_told_apart) {
  KeyDictionary dictionary;
  const std::vector<std::string> keys = near_twins();
  ASSERT_EQ(keys.back().size(), key_bytes_max);
  for (const std::string& key : keys) {
    ASSERT_EQ(find_exact(dictionary, key), std::nullopt);
    dictionary.add(key);
  }
  for (std::uint32_t id = 1; id <= keys.size(); ++id) {
    ASSERT_EQ(find_exact(dictionary, keys[id - 1]), KeyId{id});
  }
  EXPECT_EQ(dictionary.find(""), KeyId::keyless);
  EXPECT_EQ(dictionary.find(std::string(key_bytes_max + 2, '\0')), std::nullopt);
}

TEST(KeyDictionary, restored_keys_are_found_and_more_can_follow) {
  for (const std::uint32_t count : {0U, 1U, 767U, 768U, 50'000U}) {
    KeyDictionary dictionary;
    for (std::uint32_t id = 1; id <= count; ++id) dictionary.restore(std::to_string(id));
    dictionary.end_restoring();
    EXPECT_EQ(dictionary.find(std::to_string(count + 1)), std::nullopt);
    dictionary.add(std::to_string(count + 1));
    for (std::uint32_t id = 1; id <= count + 1; ++id) {
      ASSERT_EQ(dictionary.find(std::to_string(id)), KeyId{id});
    }
  }
}

TEST(KeyDictionary, a_reader_misses_no_key_while_outgrown_tables_are_freed) {
  KeyDictionary dictionary;
  const auto name_of = [](std::uint32_t id) {
    return std::string(id % 20, '.') + std::to_string(id);
  };
  dictionary.add(name_of(1));
  std::atomic<std::uint32_t> looks{0};
  std::atomic<std::uint32_t> misses{0};
  {
    const std::jthread reader([&](const std::stop_token& stop) {
      for (; !stop.stop_requested(); ++looks) {
        const std::uint32_t id = looks % (dictionary.size() - 1) + 1;
        if (dictionary.find(name_of(id)) != KeyId{id}) ++misses;
      }
    });
    while (looks == 0) std::this_thread::yield();
    for (std::uint32_t id = 2; id < 300'000; ++id) {
      dictionary.add(name_of(id));
      dictionary.prepare_table();
    }
  }
  EXPECT_EQ(misses, 0U);
}

}  // namespace
}  // namespace fanwire::journal
