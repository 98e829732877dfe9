#include "batch.hpp"

namespace fanwire::python {

void Batch::add(const Batch& other, std::size_t start, std::size_t stop) {
  if (other.keys != keys || start > stop || stop > other.size()) {
    throw std::out_of_range("no such messages in the batch");
  }
  for (std::size_t index = start; index < stop; ++index) {
    add(other.sequences.items()[index], other.times.items()[index],
        other.key_indexes.items()[index], other.payload(index));
  }
}

std::size_t Batch::key_bytes() const {
  const std::scoped_lock lock(keys->mutex);
  std::size_t longest = 0;
  for (const std::uint32_t key : key_indexes.items()) {
    longest = std::max(longest, keys->texts[key].size());
  }
  return longest;
}

void Batch::write_keys(std::span<std::byte> into, std::size_t width) const {
  if (into.size() != size() * width) throw std::length_error("the array does not fit the keys");
  const std::scoped_lock lock(keys->mutex);
  for (std::size_t index = 0; index < size(); ++index) {
    write_padded(&into[index * width], width, keys->texts[key_indexes.items()[index]]);
  }
}

}  // namespace fanwire::python
