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

void store(std::byte* at, std::uint64_t value) { std::memcpy(at, &value, sizeof value); }

}  // namespace

std::map<std::string, std::size_t> count_types(const Batch& batch, Feed feed) {
  const std::span<const Layout> layouts = layouts_of(feed);
  std::vector<std::size_t> counts(layouts.size());
  for (std::size_t index = 0; index < batch.size(); ++index) {
    if (const Layout* layout = layout_of(batch.payload(index), feed)) {
      ++counts[static_cast<std::size_t>(layout - layouts.data())];
    }
  }
  std::map<std::string, std::size_t> named;
  for (std::size_t at = 0; at < layouts.size(); ++at) named.emplace(layouts[at].name, counts[at]);
  return named;
}

Records::Records(const Batch& batch, Feed feed, std::string_view type)
    : batch_(batch), feed_(feed), key_bytes_(std::max(batch.key_bytes(), feed::symbol_bytes)) {
  const Layout& layout = layout_named(type, feed);
  for (std::size_t index = 0; index < batch.size(); ++index) {
    if (layout_of(batch.payload(index), feed) == &layout) messages_.push_back(index);
  }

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
  const std::endian order = feed_ == Feed::itch ? std::endian::big : std::endian::little;
  const std::scoped_lock lock(batch_.keys->mutex);
  for (std::byte* row = into.data(); const std::size_t index : messages_) {
    store(row + sequence_offset, batch_.sequences.items()[index]);
    store(row + stream_time_offset, static_cast<std::uint64_t>(batch_.times.items()[index]));
    write_padded(row + key_offset, key_bytes_,
                 batch_.keys->texts[batch_.key_indexes.items()[index]]);
    const Bytes message = batch_.payload(index);
    for (const Copy& copy : copies_) {
      const Bytes field = message.subspan(copy.from, copy.size);
      if (copy.as == Copy::As::integer) {
        store(row + copy.to, feed::number_in(field, order));
      } else if (copy.as == Copy::As::text) {
        write_padded(row + copy.to, copy.size, feed::without_padding(as_text(field)));
      } else {
        row[copy.to] = field[0];
      }
    }
    row += row_bytes_;
  }
}

}  // namespace fanwire::python
