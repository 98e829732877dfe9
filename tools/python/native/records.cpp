#include "records.hpp"

#include "feed/describe.hpp"
#include "feed/layouts.hpp"

namespace fanwire::python {
namespace {

using feed::Format;
using feed::Layout;

constexpr std::size_t word_bytes = 8;

// Every row starts with these.
constexpr std::size_t sequence_offset = 0;
constexpr std::size_t stream_time_offset = 8;
constexpr std::size_t key_offset = 16;

std::span<const Layout> layouts_of(Feed feed) {
  if (feed == Feed::itch) return feed::itch::layouts;
  return feed::iex::layouts;
}

/// Null if it is no message of that feed. No ITCH type has the length of its IEX namesake.
const Layout* layout_of(Bytes message, Feed feed) {
  if (feed::itch::is_known(message)) {
    return feed == Feed::itch ? &feed::itch::layouts[feed::itch::shape_of(message[0]).layout]
                              : nullptr;
  }
  return feed == Feed::iex && feed::iex::is_known(message)
             ? &feed::iex::layouts[feed::iex::shape_of(message[0]).layout]
             : nullptr;
}

const Layout& layout_named(std::string_view type, Feed feed) {
  std::string names;
  for (const Layout& layout : layouts_of(feed)) {
    if (layout.name == type) return layout;
    names.append(names.empty() ? "" : ", ").append(layout.name);
  }
  throw std::invalid_argument(std::string("'").append(type).append("' is not one of ") + names);
}

std::string text_format(std::size_t size) { return std::string("S").append(std::to_string(size)); }

std::size_t aligned(std::size_t offset, std::size_t alignment) {
  return (offset + alignment - 1) / alignment * alignment;
}

/// Eight bytes of text, with zeros for the spaces at its end.
std::uint64_t without_padding(Bytes text) {
  const auto word = feed::load_little<std::uint64_t>(text.data());
  const std::uint64_t marks = word & ~0x2020'2020'2020'2020ULL;
  return marks == 0 ? 0 : word & ~0ULL >> (std::countl_zero(marks) & ~7);
}

void store(std::byte* at, std::uint64_t value) { std::memcpy(at, &value, sizeof value); }

}  // namespace

Sorted::Sorted(const Batch& its_batch, Feed its_feed)
    : batch(its_batch), feed(its_feed), key_bytes(std::max(batch.key_bytes(), feed::symbol_bytes)) {
  const std::span<const Layout> layouts = layouts_of(feed);
  while (by_layout.size() < layouts.size()) by_layout.emplace_back(0);
  for (std::size_t index = 0; index < batch.size(); ++index) {
    if (const Layout* layout = layout_of(batch.payload(index), feed)) {
      by_layout[static_cast<std::size_t>(layout - layouts.data())].add(index);
    }
  }
}

std::set<std::string> Sorted::types() const {
  std::set<std::string> names;
  for (std::size_t at = 0; at < by_layout.size(); ++at) {
    if (by_layout[at].size() != 0) names.emplace(layouts_of(feed)[at].name);
  }
  return names;
}

Records::Records(const Sorted& sorted, std::string_view type)
    : batch_(sorted.batch), feed_(sorted.feed), key_bytes_(sorted.key_bytes) {
  const Layout& layout = layout_named(type, feed_);
  messages_ =
      sorted.by_layout[static_cast<std::size_t>(&layout - layouts_of(feed_).data())].items();

  add_member("sequence", "u8", word_bytes, word_bytes);
  add_member("stream_time", "i8", word_bytes, word_bytes);
  add_member("key", text_format(key_bytes_), key_bytes_, 1);
  for (std::size_t next = 1; const feed::Field& field : layout.fields) {
    const std::size_t from = std::exchange(next, next + field.size);
    const auto add = [&](Copy::As as, std::string format, std::size_t size, std::size_t alignment) {
      copies_.push_back(
          {from, field.size, add_member(field.name, std::move(format), size, alignment), as});
    };
    if (field.name.empty()) continue;
    if (field.format == Format::text || field.format == Format::symbol) {
      add(Copy::As::text, text_format(field.size), field.size, 1);
    } else if (field.format == Format::flags) {
      add(Copy::As::byte, "u1", 1, 1);
    } else {
      // Signed and wide, so that a difference of sizes or a price times a size does not wrap.
      const bool needs_every_bit = field.format == Format::number && field.size == word_bytes;
      add(Copy::As::integer, needs_every_bit ? "u8" : "i8", word_bytes, word_bytes);
    }
  }
  row_bytes_ = aligned(row_bytes_, word_bytes);
}

std::size_t Records::add_member(std::string_view name, std::string format, std::size_t size,
                                std::size_t alignment) {
  const std::size_t offset = aligned(row_bytes_, alignment);
  members_.push_back({std::string(name), std::move(format), offset});
  row_bytes_ = offset + size;
  return offset;
}

void Records::write(std::span<std::byte> into) const {
  if (into.size() != rows() * row_bytes_) throw std::length_error("the array does not fit");
  const std::scoped_lock lock(batch_.keys->mutex);
  // Field by field, so that no loop branches, over as many rows as stay in the cache.
  std::array<const std::byte*, 128> block;
  for (std::size_t first = 0; first < rows(); first += block.size()) {
    const std::size_t count = std::min(block.size(), rows() - first);
    std::byte* const block_rows = &into[first * row_bytes_];
    std::memset(block_rows, 0, count * row_bytes_);  // For the padding.
    for (std::size_t at = 0; at < count; ++at) {
      const std::size_t index = messages_[first + at];
      std::byte* const row = block_rows + at * row_bytes_;
      block[at] = batch_.payload(index).data();
      __builtin_prefetch(block[at]);
      store(row + sequence_offset, batch_.sequences.items()[index]);
      store(row + stream_time_offset, static_cast<std::uint64_t>(batch_.times.items()[index]));
      write_padded(row + key_offset, key_bytes_,
                   batch_.keys->texts[batch_.key_indexes.items()[index]]);
    }
    for (const Copy& copy : copies_) copy_field(copy, std::span(block).first(count), block_rows);
  }
}

void Records::copy_field(Copy copy, std::span<const std::byte* const> messages,
                         std::byte* rows) const {
  const auto each = [&, stride = row_bytes_](auto write) {
    for (std::byte* to = rows + copy.to; const std::byte* message : messages) {
      write(std::exchange(to, to + stride), Bytes(message + copy.from, copy.size));
    }
  };
  if (copy.as == Copy::As::integer) {
    const std::endian order = feed_ == Feed::itch ? std::endian::big : std::endian::little;
    each([order](std::byte* to, Bytes field) { store(to, feed::number_in(field, order)); });
  } else if (copy.size == 1) {
    const std::byte padding{copy.as == Copy::As::text ? std::uint8_t{' '} : std::uint8_t{0}};
    each([padding](std::byte* to, Bytes field) {
      *to = field[0] == padding ? std::byte{0} : field[0];
    });
  } else if (copy.size == word_bytes) {
    each([](std::byte* to, Bytes field) { store(to, without_padding(field)); });
  } else {
    each([](std::byte* to, Bytes field) {
      write_padded(to, field.size(), feed::without_padding(as_text(field)));
    });
  }
}

}  // namespace fanwire::python
