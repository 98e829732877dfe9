// ITCH and IEX messages as the rows of NumPy's structured arrays, by the layouts of drivers/feed.
#pragma once

#include <set>

#include "batch.hpp"

namespace fanwire::python {

enum class Feed : std::uint8_t { itch, iex };

/// A batch's messages by their type. The batch must outlive it.
struct Sorted {
  Sorted(const Batch& its_batch, Feed its_feed);

  /// The names of those that are present.
  [[nodiscard]] std::set<std::string> types() const;

  const Batch& batch;
  Feed feed;
  std::size_t key_bytes;
  std::vector<Column<std::size_t>> by_layout;
};

/// The rows of one type of message.
class Records {
 public:
  struct Member {
    std::string name;
    std::string format;  ///< As NumPy spells it.
    std::size_t offset = 0;
  };

  /// `sorted` must outlive it. Throws std::invalid_argument if the feed has no such type.
  Records(const Sorted& sorted, std::string_view type);

  [[nodiscard]] const std::vector<Member>& members() const noexcept { return members_; }
  [[nodiscard]] std::size_t row_bytes() const noexcept { return row_bytes_; }
  [[nodiscard]] std::size_t rows() const noexcept { return messages_.size(); }

  void write(std::span<std::byte> into) const;

 private:
  /// From a field of the message to a member of the row.
  struct Copy {
    std::size_t from;
    std::size_t size;
    std::size_t to;
    enum class As : std::uint8_t { text, byte, integer } as;
  };

  std::size_t add_member(std::string_view name, std::string format, std::size_t size,
                         std::size_t alignment);

  void copy_field(Copy copy, std::span<const std::byte* const> messages, std::byte* rows) const;

  const Batch& batch_;
  Feed feed_;
  std::span<const std::size_t> messages_;
  std::vector<Member> members_;
  std::vector<Copy> copies_;
  std::size_t key_bytes_ = 0;
  std::size_t row_bytes_ = 0;
};

}  // namespace fanwire::python
