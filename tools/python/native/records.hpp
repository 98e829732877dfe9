// ITCH and IEX messages as the rows of NumPy's structured arrays, by the layouts of drivers/feed.
#pragma once

#include <map>

#include "batch.hpp"

namespace fanwire::python {

enum class Feed : std::uint8_t { itch, iex };

/// The name of each type, with how many of the batch's messages have it.
[[nodiscard]] std::map<std::string, std::size_t> count_types(const Batch& batch, Feed feed);

/// The rows of one type of message.
class Records {
 public:
  struct Member {
    std::string name;
    std::string format;  ///< As NumPy spells it.
    std::size_t offset = 0;
  };

  /// `batch` must outlive it. Throws std::invalid_argument if the feed has no such type.
  Records(const Batch& batch, Feed feed, std::string_view type);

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

  const Batch& batch_;
  Feed feed_;
  std::vector<std::size_t> messages_;
  std::vector<Member> members_;
  std::vector<Copy> copies_;
  std::size_t key_bytes_ = 0;
  std::size_t row_bytes_ = 0;
};

}  // namespace fanwire::python
