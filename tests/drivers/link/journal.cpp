#include "journal.hpp"

namespace fanwire::link::test {
namespace {

std::uint64_t mix(std::uint64_t value) {
  value = (value ^ value >> 31) * 0x9E37'79B9'7F4A'7C15;
  value = (value ^ value >> 29) * 0xD6E8'FEB8'6659'FD93;
  return value ^ value >> 32;
}

/// Holds the ids below `count`, at least.
const std::byte* dictionary(std::uint32_t count) {
  constexpr std::size_t text_bytes_max = std::size_t{32} << 20;
  static const std::unique_ptr<std::byte[]> bytes(
      new std::byte[detail::KeyNames::text_offset + text_bytes_max]);
  static std::uint32_t known = 0;
  static std::uint32_t offset = 0;
  for (; known < count; ++known) {
    const std::string text = key_text(known);
    const std::string entry = static_cast<char>(text.size()) + text;
    std::memcpy(&bytes[known * sizeof offset], &offset, sizeof offset);
    std::memcpy(&bytes[detail::KeyNames::text_offset + offset], entry.data(), entry.size());
    offset += static_cast<std::uint32_t>(entry.size());
  }
  return bytes.get();
}

constexpr std::size_t payload_starts = 4096;

Bytes noise() {
  static const std::vector<std::byte> bytes = [] {
    std::vector<std::byte> made(payload_bytes_max + payload_starts);
    for (std::size_t at = 0; at < made.size(); ++at) made[at] = static_cast<std::byte>(mix(at));
    return made;
  }();
  return bytes;
}

}  // namespace

std::string key_text(std::uint32_t id) {
  if (id == 0) return {};
  std::string text = std::to_string(id);
  if (id % 37 == 36)
    text.resize(std::max<std::size_t>(text.size(), key_bytes_max - id / 37 % 256), '.');
  return text;
}

Journal::Journal(const Shape& shape, std::uint64_t seed)
    : shape_(shape), seed_(mix(seed)), names_{dictionary(shape.keys * shape.key_step)} {}

Message Journal::at(Sequence sequence) const noexcept {
  const std::uint64_t hash = mix(sequence ^ seed_);
  const std::uint64_t index = sequence - shape_.first;
  std::size_t size = 40;
  std::uint64_t time = 1'700'000'000'000'000'000 + index / 32 * 1000;
  if (shape_.varied) {
    size = (hash >> 32) % (hash >> 60 == 0 ? 4000 : hash >> 60 == 1 ? 300 : 60);
    time += index / 3 * 70'000 + index / 50 * 5'000'000'000;
  }
  if (shape_.huge && index % 1000 == 17) size = payload_bytes_max;
  const auto key = static_cast<std::uint32_t>(hash) % shape_.keys * shape_.key_step;
  return {sequence,   static_cast<TimeNs>(time),
          KeyId{key}, noise().subspan((hash >> 44) % payload_starts, size),
          0,          names_};
}

std::size_t Journal::read(Sequence first, std::span<Message> messages) {
  if (first < removed_before) return 0;
  messages = messages.first(1 + mix(++reads) % messages.size());
  for (Message& message : messages) message = at(first++);
  return messages.size();
}

}  // namespace fanwire::link::test
