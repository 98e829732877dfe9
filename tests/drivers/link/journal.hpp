// A synthetic stream in memory, which tests and fuzz targets send.
#pragma once

#include <memory>

#include "link/sender.hpp"

namespace fanwire::link::test {

/// Most keys are short, but some have each length up to the limit.
[[nodiscard]] std::string key_text(std::uint32_t id);

/// For Sender::add.
struct Burst {
  explicit Burst(std::span<const Message> all)
      : messages(all.data()), count(static_cast<std::uint32_t>(all.size())) {}
  [[nodiscard]] Message message(std::uint32_t item, std::uint64_t /*tag*/) const noexcept {
    return messages[item];
  }

  const Message* messages;
  std::uint32_t count;
};

struct Shape {
  std::uint32_t keys = 50;     ///< Ids are below this, and 0 is the empty key.
  std::uint32_t key_step = 1;  ///< And then multiplied by this.
  bool varied = false;         ///< Sizes and times take every width. Otherwise, 40 bytes.
  bool huge = false;           ///< One message in a thousand has the largest payload.
  Sequence first = 1;
};

/// Each message is computed from its sequence.
class Journal final : public Source {
 public:
  explicit Journal(const Shape& shape = {}, std::uint64_t seed = 0);

  [[nodiscard]] const Shape& shape() const noexcept { return shape_; }
  [[nodiscard]] Message at(Sequence sequence) const noexcept;
  std::size_t read(Sequence first, std::span<Message> messages) override;

  Sequence removed_before = 0;
  std::uint64_t reads = 0;

 private:
  Shape shape_;
  std::uint64_t seed_;
  detail::KeyNames names_;
};

}  // namespace fanwire::link::test
